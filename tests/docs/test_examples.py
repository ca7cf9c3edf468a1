from contextlib import ExitStack
from functools import cache, partial

import pytest

import riclab

from .command_line import options_of, subcommand
from .pages import PAGES, ROOT, examples, inline_code
from .reader import Reader

OTHER_PROGRAMS_OPTIONS = ("--fcd-output", "--build-e2")


@pytest.fixture(scope="module")
def platform():
    """Started when an example first needs it."""
    up = partial(riclab.up, apps="a3", ric_port=0, a1_port=0, http_port=0, mqtt_port=0)
    with ExitStack() as stack:
        yield cache(lambda: stack.enter_context(up()))


@pytest.fixture
def reader(tmp_path, monkeypatch, platform):
    return Reader(tmp_path, monkeypatch, platform)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_work(page, reader):
    for line, language, text in examples(page):
        try:
            reader.follow(language, text)
        except Exception as error:
            error.add_note(f"in the example at {page.name}:{line}")
            raise


@pytest.mark.parametrize("name", ["night.py", "nap.py"])
def test_the_energy_tutorials_apps_put_cells_to_sleep(name, tmp_path):
    """The reader's runs end before these apps first decide."""
    (code,) = (text for _, _, text in examples(ROOT / "docs" / "energy-xapp.md") if text.startswith(f"# {name}"))
    assert len(code.splitlines()) < 30
    (tmp_path / name).write_text(code)
    result = riclab.run("day-and-night", tmp_path / name, settings={"duration_s": 130, "ues.count": 50})
    assert result.kpis.asleep_pct > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_options_in_the_text_exist(page):
    for code in inline_code(page):
        if code.startswith(("riclab ", "--")) and not code.startswith(OTHER_PROGRAMS_OPTIONS):
            command, rest = subcommand(code.removeprefix("riclab ").split())
            options = {word for word in rest if word.startswith("--")}
            assert options <= options_of(command), code
            assert not (hasattr(command, "commands") and rest and rest[0].isalpha() and rest[0].islower()), code


@pytest.mark.parametrize(
    ("language", "stale", "words"),
    [
        ("sh", "riclab compare --sedes 3", "No such option"),
        ("sh", "riclab serve rick", "is not a command"),
        ("sh", "riclab up --app a3:offset=2", "unknown control"),
        ("sh", "riclab train ahc --set ues.number=3", "unknown scenario key"),
        ("sh", "riclab replay never-made.mcap --app a3", "never-made.mcap"),
        ("sh", "curl localhost:10000/A1-P/v1/policytypes", "Not Found"),
        ("python", "import riclab; riclab.run(seeds=2)", "seeds"),
        ("python", "await self.rc.hand_over(1, 2)", "hand_over"),
        ("python", "def decide(self, report): report.rsrp", "rsrp"),
        ("toml", "duration = 3", "unknown scenario key"),
        ("json", '{"plmn": "00101"}', "nothing in riclab reads this"),
    ],
)
def test_a_stale_example_fails(reader, language, stale, words):
    with pytest.raises(Exception, match=words):
        reader.follow(language, stale)
