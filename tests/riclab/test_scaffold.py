import re

import pytest

import riclab
from ric.sdk.testing import Harness, Ue
from short_runs import EXAMPLES


@pytest.mark.parametrize("name", ["my-app", "x-app", "none", "class", "A3_plus"])
def test_any_allowed_name_gives_an_app_of_that_name(tmp_path, name):
    with Harness(riclab.new(tmp_path / name)) as ric:
        assert ric.app.name == name
        assert ric.measure(Ue(7, serving=1, rsrp_dbm={1: -90, 2: -85})) == [(7, 2)]


def test_a_folder_with_only_hidden_entries_counts_as_empty(tmp_path, monkeypatch):
    (tmp_path / "mine" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "mine")
    assert riclab.new(".").resolve() == tmp_path / "mine" / "mine.py"


def test_nothing_is_overwritten(tmp_path):
    file = riclab.new(tmp_path / "mine")
    file.write_text("my work")
    with pytest.raises(riclab.InputError, match="is not empty"):
        riclab.new(tmp_path / "mine")
    assert file.read_text() == "my work"


@pytest.mark.parametrize("name", ["3gpp", "my app", "mine.py", "ric"])
def test_a_name_that_cannot_work_is_refused_before_anything_is_written(tmp_path, name):
    with pytest.raises(riclab.InputError, match=name):
        riclab.new(tmp_path / name)
    assert not any(tmp_path.iterdir())


def test_the_tutorial_shows_the_app_that_is_written(tmp_path):
    written = riclab.new(tmp_path / "hasty").read_text()
    without_docstrings = re.sub(r' *""".*"""\n\n', "", written)
    assert without_docstrings in (EXAMPLES.parent / "docs" / "first-xapp.md").read_text()
