"""Apps that are fitted to a site: what their preparation step is given, and the file that it leaves.

Such an app has a `model_kind`, a control `model: Path | None = None`, and a classmethod `prepare(cls, site, controls)`
that returns named arrays. docs/learning.md is the guide.
"""

import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import ConfigDict, Field, ValidationError

from ric.sdk.observation import Enricher, Observer, Reward
from ric_schemas.columns import Int64Array
from ric_schemas.errors import InputError
from ric_schemas.kpis import Kpis
from ric_schemas.model import Model
from ric_schemas.o1 import O1Cells, O1Data

if TYPE_CHECKING:
    from gymnasium.vector import VectorEnv

Arrays = Mapping[str, NDArray[Any]]

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 2 * 2**30
HEADER = "riclab"
"""The name of the array, or of the ONNX metadata entry, that holds a file's `Header` as JSON."""


@dataclass(frozen=True)
class Survey:
    """One training run under the RAN's own A3, as an rApp would have seen it."""

    periods: tuple[O1Data, ...]
    """One a second."""
    data: O1Data
    """The same, joined."""
    mode: Int64Array
    """(ues,) indices into `Site.modes`."""


class Site(Protocol):
    """A scenario, open for trials. `runs` is a count or a range of training runs, whose seeds no evaluation can use."""

    modes: tuple[str, ...]
    cells: O1Cells
    ue_count: int
    tick_ms: int

    def survey(self, runs: int | range = 1, *, duration_s: float = 30, ues: int | None = None) -> list[Survey]:
        """Noisy O1 data with mode labels. `ues` replaces the scenario's number of UEs."""

    def evaluate(
        self,
        settings: Sequence[Mapping[str, object]],
        runs: int | range,
        *,
        app: str | None = None,
        duration_s: float = 20,
    ) -> list[list[Kpis]]:
        """KPIs by setting and run, on all cores. A setting is controls of `app`, or of the app that is being fitted."""

    def evaluate_a3(
        self, settings: Sequence[tuple[float, int]], runs: int | range, *, duration_s: float = 20
    ) -> list[list[Kpis]]:
        """What `evaluate` gives for the `a3` app with each offset in dB and time-to-trigger in ms, but much sooner."""

    def environment(
        self,
        observer: Callable[[], Observer],
        reward: Reward | None = None,
        *,
        num_envs: int | None = None,
        enrichment: Enricher | None = None,
    ) -> "VectorEnv[Any, Any, Any]":
        """The Gymnasium vector environment here, by default with one sub-environment for each UE of the scenario."""

    def variant(self, settings: Mapping[str, object], scenario: str | None = None) -> "Site":
        """This scenario or a named one, with values such as `site_seed` changed."""

    def progress(self, done: float, total: float) -> None:
        """Move the progress bar."""


class Header(Model):
    model_config = ConfigDict(extra="ignore")

    format_version: int = FORMAT_VERSION
    kind: str
    version: int
    cells: tuple[int, ...] = ()
    site: dict[str, str] = Field(default_factory=dict)
    """A digest of each scenario table that shapes the radio map."""


@dataclass(frozen=True)
class ModelKind:
    """Names what a model file holds. Apps with the same kind and `prepare` share one fitted model."""

    name: str
    version: int = 1
    """Raise it when the meaning of the file changes."""
    controls: tuple[str, ...] = ()
    """Those that the fit depends on. For a path, the file's content counts."""
    fits: Literal["one site", "any site"] = "one site"
    optional: bool = False
    """Whether the app can do without, where there is no scenario to fit one to."""
    ignores: tuple[str, ...] = ()
    """Scenario keys that the fit does not depend on, such as `ues.count` or the whole of `flights`."""
    oldest_version: int | None = None
    """If the app still reads files of earlier versions than its own, the first of them."""

    def read(self, path: Path | None, cells: Iterable[int] = ()) -> Arrays:
        """The arrays that `prepare` returned. A model of one site must know all of `cells`."""
        if path is None:
            raise InputError(
                f"there is no scenario to fit the {self.name} model to; give model=PATH from `riclab prepare`"
            )
        header, arrays = self.open(path)
        if self.fits == "one site" and (strangers := set(cells).difference(header.cells)):
            raise InputError(f"{path}: the model was fitted to another network, which has no cell {min(strangers)}")
        return arrays

    def open(self, path: Path) -> tuple[Header, Arrays]:
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
                assert stored.zip
                if sum(each.file_size for each in stored.zip.infolist()) > MAX_MODEL_BYTES:
                    raise ValueError(f"larger than {MAX_MODEL_BYTES >> 30} GB")
                arrays = dict(stored)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror or error}") from None
        except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise InputError(f"{path}: not a readable .npz model: {error}") from None
        return self.check(path, str(arrays.pop(HEADER, ""))), arrays

    def write(self, file: IO[bytes], arrays: Mapping[str, ArrayLike], **fitted_to: Any) -> None:
        stored: dict[str, Any] = {**arrays, HEADER: self.header(**fitted_to)}
        np.savez(file, allow_pickle=False, **stored)

    def header(self, **fitted_to: Any) -> str:
        return Header(kind=self.name, version=self.version, **fitted_to).model_dump_json()

    def check(self, path: Path, header_json: str) -> Header:
        try:
            header = Header.model_validate_json(header_json)
        except ValidationError:
            raise InputError(f"{path}: not a model that riclab wrote") from None
        if header.format_version > FORMAT_VERSION:
            raise InputError(
                f"{path}: model format {header.format_version} is newer than this riclab, which reads {FORMAT_VERSION}"
            )
        if header.kind != self.name:
            raise InputError(f"{path}: this is a model of kind {header.kind!r}, not {self.name!r}")
        if not (self.oldest_version or self.version) <= header.version <= self.version:
            age = "newer" if header.version > self.version else "older"
            raise InputError(f"{path}: {self.name} version {header.version} is {age} than the app's {self.version}")
        return header
