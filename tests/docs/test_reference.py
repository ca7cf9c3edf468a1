"""The reference pages name all that there is, and give its true defaults."""

import re

import pytest

from e2sim.scenario import MODES
from ric.sdk import MobilityEvent, XApp
from ric.sdk.kpm import Kpm
from ric.sdk.rc import RanControl
from ric.sdk.testing import Harness
from ric_schemas.kpis import Kpis
from riclab import Scenario

from .command_line import RICLAB, options_of
from .pages import ROOT, inline_code


def words_in_code(page):
    code = " ".join(inline_code(ROOT / "docs" / page))
    return set(re.findall(r"[\w-]+", code))


def test_every_kpi_is_defined():
    assert set(Kpis.model_fields) - words_in_code("kpis.md") == set()


def test_every_scenario_key_is_listed_with_its_default():
    text = (ROOT / "docs" / "scenarios.md").read_text().partition("## Keys")[2]
    listed = {}
    for keys, defaults in re.findall(r"^\| (`.*?) \| ?(.*?) \|", text, re.MULTILINE):
        first, *others = re.findall(r"`(.*?)`", keys)
        table = first.rpartition(".")[0]
        names = [first, *(table + name if name.startswith(".") else name for name in others)]
        listed |= dict.fromkeys(names) | dict(zip(names, defaults.split(", "), strict=False))

    for name, value in Scenario().model_dump(exclude={"name": True, "description": True, "ues": set(MODES)}).items():
        nested = isinstance(value, dict) and name not in listed
        for key, default in (
            {f"{name}.{key}": each for key, each in value.items()} if nested else {name: value}
        ).items():
            assert key in listed
            if isinstance(default, int | float | str):
                assert listed[key].strip('`"').lower() == str(default).lower().removesuffix(".0"), key


@pytest.mark.parametrize(("command", "page"), [("run", "commands.md"), ("compare", "commands.md"), ("up", "live.md")])
def test_every_option_is_listed(command, page):
    assert options_of(RICLAB.commands[command]) - words_in_code(page) <= {"--help", "--force"}


def test_every_call_of_the_sdk_is_named():
    public = {name for cls in (XApp, RanControl, Kpm, Harness) for name in dir(cls) if not name.startswith("_")}
    text = (ROOT / "docs" / "sdk.md").read_text()
    assert [name for name in (*public, *MobilityEvent.__members__) if not re.search(rf"\b{name}\b", text)] == []
