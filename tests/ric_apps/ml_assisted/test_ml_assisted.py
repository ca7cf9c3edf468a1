import subprocess
import sys

import numpy as np
import pytest

import riclab
from ric.sdk import NO_CELL
from ric.sdk.testing import Harness, Ue
from ric_apps.ml_assisted import app, windows
from ric_schemas.a1 import TRAFFIC_STEERING_PREFERENCE
from ric_schemas.errors import AppError
from short_runs import SHORT, short_run


def test_a_window_follows_cells_as_their_ranks_change():
    cells = np.array([[[1, 2, 5, 6], [2, 3, 1, NO_CELL]]])
    levels_dbm = np.array([[[-80, -85, -90, -91], [-75, -70, -80, np.nan]]], np.float32)
    # Relative to -75 dBm, in units of 5 dB. The candidates are cells 2, 3 and 1.
    assert windows.relative_levels(cells, levels_dbm, now=1).tolist() == [[[-2, -4, -1, -4], [0, 1, -1, -4]]]


def test_history_is_kept_by_ue_and_forgotten_after_a_long_absence():
    with Harness("ml-assisted") as ric:
        ric.measure(Ue(2**40, 0, {0: -80, 1: -90}))
        ric.measure(Ue(3, 1, {0: -99, 1: -50}), Ue(2**40, 0, {0: -80, 1: -85}))
        assert ric.app.history.windows(np.array([0]))[0, :, 1].tolist() == [-2] * 9 + [-1]
        ric.measure(Ue(2**40, 0, {0: -80, 1: -95}), after_ms=5000)
        assert ric.app.history.windows(np.array([0]))[0, :, 1].tolist() == [-3] * 10


def test_it_leaves_a_fading_cell_and_keeps_a_strong_one():
    with Harness("ml-assisted") as ric:
        for step in range(12):
            ric.measure(Ue(1, 0, {0: -80 - step, 1: -86, 2: -95, 3: -96}), Ue(2, 0, {0: -80, 1: -83}))
        assert set(ric.handovers) == {(1, 1)}


def test_it_never_goes_to_a_forbidden_cell():
    cell = {"plmnId": {"mcc": "001", "mnc": "01"}, "cId": {"ncI": 1}}
    body = {"scope": {"ueId": f"{1:016x}"}, "tspResources": [{"cellIdList": [cell], "preference": "FORBID"}]}
    with Harness("ml-assisted") as ric:
        assert ric.policy(TRAFFIC_STEERING_PREFERENCE, body) == "OK"
        assert ric.measure(Ue(1, 0, {0: -90, 1: -75, 2: -82})) == [(1, 2)]


def test_refitting_the_last_layer_learns_what_the_site_shows():
    hidden = np.random.default_rng(0).normal(size=(2000, 3))
    best = np.where(hidden[:, 1] > 0.5, 2, 0)
    correction = app.refit_last_layer(np.zeros((2000, 4)), hidden, best)
    assert ((hidden @ correction[:-1] + correction[-1]).argmax(axis=1) == best).mean() > 0.95


def test_first_use_adapts_and_runs_without_torch():
    code = f"import sys, riclab; print(riclab.run(apps='ml-assisted', settings={SHORT}).kpis.utility)"
    done = subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) > short_run("greedy").kpis.utility
    assert app.SHIPPED_NETWORK.stat().st_size < 300_000


def test_a_site_with_one_cell_has_nothing_to_adapt_to():
    assert short_run("ml-assisted", settings={"layout.sites": 1}).kpis.handovers == 0


def test_training_learns_and_its_network_can_be_fine_tuned_and_run(tmp_path, monkeypatch):
    pretraining = pytest.importorskip("ric_apps.ml_assisted.pretraining")
    for name, value in {"EPOCHS": 2, "SCENARIOS": (None,), "RUNS": 1, "FINE_TUNING_RUNS": 1}.items():
        monkeypatch.setattr(pretraining, name, value)
    fresh = riclab.train("ml-assisted", out=tmp_path / "fresh").curves["loss"]
    tuned = riclab.train("ml-assisted", out=tmp_path / "tuned", start_from=tmp_path / "fresh/network.onnx")
    assert fresh[1][1] < fresh[0][1]
    assert tuned.curves["loss"][0][1] < fresh[0][1]
    with pytest.raises(AppError, match="adapts another network"):
        Harness(
            "ml-assisted", network=tuned.folder / "network.onnx", model=riclab.prepare("ml-assisted", settings=SHORT)
        )
    assert short_run(f"ml-assisted:network={tuned.folder / 'network.onnx'}").kpis.handovers > 0
