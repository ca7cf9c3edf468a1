import riclab
from riclab.cli.experiments import compare
from riclab.cli.tables import show_comparison, show_run
from short_runs import short_run

SMALL = {"duration_s": 1, "warmup_s": 0, "ues.count": 10}


def test_a_run_shows_no_figure_that_cannot_apply_to_it(capsys):
    show_run(short_run("a3", settings=SMALL))
    shown = capsys.readouterr().out
    assert "App ms: the real time" in shown
    assert "unmeasured_pct" not in shown
    assert "Fallback" not in shown


def test_a_comparison_shows_and_explains_the_kpi_that_decides(capsys):
    show_comparison(riclab.compare(apps=["a3", "none"], seeds=1, settings=SMALL, jobs=1))
    shown = capsys.readouterr().out
    assert "Net utility: 1 point per Mbit" in shown
    assert "Cell changes: handovers plus re-establishments" in shown
    assert "UPT" not in shown


def test_resuming_a_study_is_no_warning(tmp_path, capsys, monkeypatch, caplog):
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    settings = [f"{key}={value}" for key, value in SMALL.items()]
    for seeds in 1, 2:
        compare(apps=["a3"], seeds=seeds, settings=settings, jobs=1, out=tmp_path / "study")
    assert capsys.readouterr().err.splitlines() == ["Resuming the study: 1 of its 2 runs are already saved."]
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
