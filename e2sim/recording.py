"""Radio levels from the field, in the form that the simulator plays back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ric_schemas.columns import Float32Array, Float64Array, Int64Array

START_MS = 1
"""When a run plays the first instant: just after apps have subscribed, at 0."""


class Levels(NamedTuple):
    """A row per measured level. Of two for one time, UE and cell, the later counts."""

    ms: Int64Array
    ue: Int64Array
    cell: Int64Array
    rsrp_dbm: Float32Array


class Samples(NamedTuple):
    """A row per serving sample, in the recorded order. Several may share a time."""

    ms: Int64Array
    ue: Int64Array
    key: Int64Array
    """Tells the network's own cells apart. A change of key is a recorded handover."""
    rsrp_dbm: Float32Array
    """NaN where the sample has no RSRP."""


@dataclass(frozen=True)
class Track:
    """Where UEs were: a row per fix, sorted by UE and then by time."""

    ms: Int64Array
    """On the same clock as the levels. A fix from before the first level is negative."""
    position_m: Float64Array
    """(fixes, 3) east, north and up, in local metres. The height is NaN if nobody gave one."""
    rows: dict[int, slice]
    """Of each UE that has fixes."""

    def of(self, ue: int) -> tuple[Int64Array, Float64Array]:
        """One UE's times and positions."""
        return self.ms[self.rows[ue]], self.position_m[self.rows[ue]]


@dataclass(frozen=True)
class Recording:
    """The levels that UEs measured, and the cells that the real network served them from.

    Times count from the first level. Cells and UEs are indices: into `cell_ids`, and from 0 to `ues - 1`.
    """

    name: str
    ues: int
    cell_ids: Int64Array
    """(cells,) distinct NR cell identities."""
    cell_pcis: Int64Array
    """(cells,)"""
    span_ms: int
    """From the first instant to the end of the last, which lasts as long as the typical one."""
    first_levels: Levels
    """Those of each UE's own first instant."""
    levels: Callable[[], Iterator[Levels]]
    """Reads from the start, in the order of time, some whole instants at a time."""
    serving: Callable[[], Iterator[Samples]]

    notes: tuple[str, ...] = ()
    """What the reader skipped or assumed, one sentence each, for the user."""
    track: Track | None = None
    has_rsrp: bool = True
    """False if the levels only stand in for RSRP, so that no mean of them may be reported as one."""

    @property
    def end_ms(self) -> int:
        return START_MS + self.span_ms

    def instants(self) -> Iterator[tuple[int, Levels]]:
        """Each time with its levels."""
        for part in self.levels():
            starts = np.flatnonzero(np.diff(part.ms, prepend=-1))
            bounds = pairwise([*starts.tolist(), len(part.ms)])
            for time_ms, (start, end) in zip(part.ms[starts].tolist(), bounds, strict=True):
                yield time_ms, Levels._make(column[start:end] for column in part)
