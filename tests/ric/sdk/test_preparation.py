import json

import numpy as np
import pytest

from ric.sdk import ModelKind, preparation
from ric_schemas.errors import InputError

MAP = ModelKind("map", version=2)


@pytest.fixture
def path(tmp_path):
    with (tmp_path / "model.npz").open("wb") as file:
        MAP.write(file, {"levels": [1.5, 2.5]}, cells=[10, 11])
    return tmp_path / "model.npz"


def test_a_model_reads_back_as_its_arrays(path):
    assert {name: array.tolist() for name, array in MAP.read(path, [11]).items()} == {"levels": [1.5, 2.5]}


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (ModelKind("ranker", 2), "kind 'map', not 'ranker'"),
        (ModelKind("map", 1), "version 2 is newer than the app's 1"),
        (ModelKind("map", 3), "version 2 is older than the app's 3"),
        (MAP, "has no cell 12"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_with_the_reason(path, kind, reason):
    with pytest.raises(InputError, match=f"model.npz: .*{reason}"):
        kind.read(path, [10, 12])


def test_a_kind_may_go_on_reading_its_earlier_versions(path):
    assert "levels" in ModelKind("map", 3, oldest_version=2).read(path)
    with pytest.raises(InputError, match="version 2 is older"):
        ModelKind("map", 4, oldest_version=3).read(path)


def test_a_model_for_any_site_takes_any_cells(path):
    assert "levels" in ModelKind("map", 2, fits="any site").read(path, [99])


def test_a_newer_format_is_refused_by_name(path):
    np.savez(path, riclab=json.dumps({"format_version": 2, "kind": "map", "version": 2, "new": 1}))
    with pytest.raises(InputError, match="format 2 is newer"):
        MAP.read(path)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(b""), "not a readable"),
        (lambda path: path.write_bytes(path.read_bytes()[:-40]), "not a readable"),
        (lambda path: np.savez(path, levels=[1]), "not a model that riclab wrote"),
        (lambda path: np.savez(path, riclab=MAP.header(), levels=np.array([{}])), "not a readable"),
    ],
)
def test_other_files_and_pickles_are_refused(path, spoil, reason):
    spoil(path)
    with pytest.raises(InputError, match=reason):
        MAP.read(path)


def test_the_size_limit_is_on_what_the_file_unpacks_to(path, monkeypatch):
    monkeypatch.setattr(preparation, "MAX_MODEL_BYTES", 10_000)
    np.savez_compressed(path, riclab=MAP.header(), levels=np.zeros(10_000))
    with pytest.raises(InputError, match="larger than"):
        MAP.read(path)
