"""What apps log, and why their controls were refused."""

import logging
import re

import pytest

import riclab
from riclab.runs import app_log
from short_runs import app_class, short_run

TINY = {"duration_s": 1, "warmup_s": 0, "ues.count": 3}
CHATTY = """
from ric.sdk import XApp

class Chatty(XApp):
    class Controls(XApp.Controls):
        fail: bool = False

    def on_start(self):
        self.after(250, self.speak)

    def speak(self):
        self.logger.debug("a detail")
        self.logger.info("hello \\x1b[2J")
        assert not self.controls.fail, "it gave up"
"""
LINE = "   0.250 s INFO app.chatty: hello \\x1b[2J\n"


@pytest.fixture
def chatty(tmp_path):
    (file := tmp_path / "chatty.py").write_text(CHATTY)
    return str(file)


def test_info_goes_to_standard_error_with_the_simulated_time_also_over_zmq(chatty, capfd):
    short_run(chatty, settings=TINY, transport="zmq")
    assert capfd.readouterr() == ("", LINE)


@pytest.mark.parametrize("level, shown", [("debug", ["DEBUG", "INFO"]), ("info", ["INFO"]), ("warning", [])])
def test_the_level_says_what_is_shown(level, shown, capsys):
    def on_start(self):
        self.logger.debug("a detail")
        self.logger.info("hello")

    short_run(app_class(on_start=on_start), settings=TINY, log_level=level)
    assert re.findall(r"0\.000 s (\w+) app\.Probe", capsys.readouterr().err) == shown
    assert (logging.getLogger("app").handlers, logging.getLogger("app").propagate) == ([], True)


def test_an_unknown_level_is_refused():
    with pytest.raises(riclab.InputError, match="log_level"):
        short_run("a3", log_level="loud")


def test_a_study_keeps_the_log_of_each_run_and_a_failed_one_ends_with_its_error(chatty, tmp_path, monkeypatch):
    monkeypatch.setattr("riclab.experiments.write_report", lambda *arguments: None)
    with pytest.raises(riclab.StudyError):
        riclab.compare(apps=[chatty, f"{chatty}:fail=true", "none"], settings=TINY, seeds=2, jobs=1, out=tmp_path / "s")
    logs = {file.name: file.read_text() for file in (tmp_path / "s" / "logs").iterdir()}
    assert sorted(name[-11:] for name in logs) == ["-seed-0.log"] * 2 + ["-seed-1.log"] * 2
    for name, text in logs.items():
        if "fail=true" in name:
            assert text.startswith(f"{LINE}The run failed: app chatty raised at 250 ms") and "it gave up" in text
        else:
            assert text == LINE


def test_a_kept_log_ends_at_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(app_log, "MAX_FILE_BYTES", 50)
    with app_log.logging_apps(app_log.LogPlan(file=tmp_path / "log"), seed=0):
        for _ in range(5):
            logging.getLogger("app.x").info("thirty-five bytes")
    *kept, last = (tmp_path / "log").read_text().splitlines()
    assert (len(kept), last.startswith("The log ends here")) == (2, True)


def test_controls_that_arrive_after_the_end_are_unanswered_and_not_refused():
    def on_start(self):
        self.kpm.subscribe_cells(self.limit, ["RRC.ConnMean"], period_ms=100)

    def limit(self, report):
        self.rc.set_prb_quota(0, max_pct=50)

    result = short_run(app_class(on_start=on_start, limit=limit), settings=TINY, frames=True)
    (app,) = result.apps
    assert (app.refused, app.refusal_reasons) == ({}, {})
    *earlier, last = result.frames.controls["outcome"]
    assert (set(earlier), last) == ({"admitted"}, "unanswered")


def test_refusals_with_one_cause_are_summed_by_their_reasons():
    def on_report(self, report):
        if self.now_ms <= 200:
            self.rc.handover(report.ue_id, [*report.serving_cell[:2], self.now_ms])

    (app,) = short_run(app_class(on_report=on_report), settings=TINY).apps
    assert app.refused == {"ricRequest/control-message-invalid": 6}
    assert app.refusal_reasons == {"cell N already serves UE N": 4, "unknown cell N": 2}
