import pytest

import riclab
from ric_apps import a3_tuned
from ric_apps.a3_tuned import A3Tuned
from ric_schemas.kpis import Kpis
from short_runs import SHORT, short_run


class FormulaSite:
    ue_count, tick_ms = 100, 100

    def __init__(self, kpis):
        self.kpis = kpis

    def evaluate_a3(self, settings, runs):
        return [[self.kpis(*setting)] for setting in settings]

    def progress(self, done, total):
        pass


@pytest.mark.parametrize(
    ("kpis", "expected"),
    [
        # 1% is lost at 2.38 dB, and waiting costs more throughput than it is worth.
        (lambda db, ms: Kpis(throughput_mbps=100 - 0.42 * db - ms / 100, handovers=round(900 - 90 * db)), [2.3, 0]),
        # The best is at 4 dB, 1% is lost 1.43 dB from it, and waiting is free.
        (
            lambda db, ms: Kpis(throughput_mbps=100 - 0.7 * abs(db - 4), handovers=round(2000 - 90 * db - ms)),
            [5.4, 480],
        ),
        # Fewer handovers, but only by losing links.
        (lambda db, ms: Kpis(throughput_mbps=1, handovers=round(900 - db), reestablishments=round(50 * db)), [0, 0]),
    ],
)
def test_the_choice_has_the_fewest_changes_within_one_percent(kpis, expected):
    assert A3Tuned.prepare(FormulaSite(kpis), None)["chosen"].tolist() == expected


def test_it_runs_as_a3_at_the_chosen_setting(monkeypatch, tmp_path):
    monkeypatch.setenv("RICLAB_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(a3_tuned, "COARSE_UE_RUNS", 100)
    monkeypatch.setattr(a3_tuned, "FINE_UE_RUNS", 200)
    offset_db, ttt_ms = A3Tuned.model_kind.read(riclab.prepare("a3-tuned", settings=SHORT))["chosen"]
    assert short_run("a3-tuned").kpis == short_run(f"a3:offset_db={offset_db},ttt_ms={ttt_ms:.0f}").kpis
