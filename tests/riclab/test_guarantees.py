"""The guarantees of docs/architecture.md, on whole lockstep runs. Those of the wall clock are in live/."""

import asyncio
import random
import time
from collections import Counter

import numpy as np
import pytest

import riclab
from e2sim.ran.radio import ModelRadio
from ric.sdk import Cause, MobilityEvent, RApp, SubscriptionError
from short_runs import EXAMPLES, MARGIN, SHORT, app_class, short_run

RESTLESS = """
import asyncio, random
from ric.sdk import XApp

class Restless(XApp):
    async def on_start(self):
        await self.rc.subscribe_measurements(self.decide, 100)

    async def decide(self, report):
        await asyncio.sleep(random.random() / 1000)
        print("apps may print")
        count = self.sdl.get("test", "count") or 0
        self.sdl.set("test", "count", count + len(self.name))
        rows = (self.rng.integers(20, size=3) + count) % len(report)
        if not await self.rc.handover(report.ue_id[rows], report.neighbour_cell[rows, 0]):
            await self.sleep(35)
            self.rc.handover(report.ue_id[rows], report.neighbour_cell[rows, 1])
"""


def outcome(result):
    return result.kpis, result.by_mode, [(app.name, app.controls, app.refused) for app in result.apps]


def test_every_kind_of_app_gives_the_same_kpis_over_zeromq(tmp_path):
    (tmp_path / "restless.py").write_text(RESTLESS)
    apps = [tmp_path / "restless.py"] * 2 + [MARGIN, "load-balance", EXAMPLES / "adaptive_margin.py"]
    here = short_run(*apps, scenario="hex-macro")
    assert here.kpis.handovers > 100
    assert outcome(short_run(*apps[::-1], scenario="hex-macro", transport="zmq")) == outcome(here)


LATE = """
from ric.sdk import XApp

class Late(XApp):
    async def on_start(self):
        self.answered = 0
        await self.rc.subscribe_measurements(self.decide, 100)

    async def decide(self, report):
        row = self.answered % len(report)
        outcome = self.rc.handover(report.ue_id[row], report.neighbour_cell[row, 0])
        await self.sleep(self.rng.integers(20))
        self.answered += outcome.done
        if self.rng.random() < 0.5:
            await outcome
            self.rc.handover(report.ue_id[self.now_ms % len(report)], report.neighbour_cell[row, 1])
"""


def test_an_outcome_that_is_looked_at_late_or_never_comes_at_the_same_time_over_zeromq(tmp_path):
    (tmp_path / "late.py").write_text(LATE)
    here = short_run(tmp_path / "late.py", "a3")
    assert all(app.controls > 10 for app in here.apps)
    assert outcome(short_run(tmp_path / "late.py", "a3", transport="zmq")) == outcome(here)


def test_the_number_of_workers_changes_nothing():
    one, two = (riclab.compare(apps=[MARGIN, "greedy"], seeds=3, jobs=jobs, settings=SHORT) for jobs in (1, 2))
    assert [entry.kpis for entry in one.apps] == [entry.kpis for entry in two.apps]
    assert len(set(one.apps[0].kpis["throughput_mbps"].values)) == 3


async def directly(control):
    await control()


async def after_real_waits(control):
    await asyncio.to_thread(time.sleep, random.random() / 1000)
    await asyncio.sleep(0.0005)
    control()


async def through_asyncio(control):
    async with asyncio.TaskGroup() as group:
        group.create_task(directly(lambda: asyncio.gather(asyncio.wait_for(control(), 60), asyncio.sleep(0))))


async def under_a_lock(control):
    async def hold():
        async with lock:
            await outcome

    lock, outcome = asyncio.Lock(), control()
    await asyncio.wait([asyncio.create_task(hold()) for _ in range(2)])


@pytest.mark.parametrize("style", [directly, after_real_waits, through_asyncio, under_a_lock])
def test_however_a_handler_waits_it_acts_at_the_same_simulated_time(style):
    async def on_report(self, report):
        better = report.neighbour_rsrp_dbm[:, 0] > report.serving_rsrp_dbm + 3
        await style(lambda: self.rc.handover(report.ue_id[better], report.neighbour_cell[better, 0]))

    assert short_run(app_class(on_report=on_report)).kpis == short_run(MARGIN).kpis


def test_an_app_that_only_listens_changes_no_kpi():
    async def on_start(self):
        await self.kpm.subscribe_cells(len, ["RRC.ConnMean"], 1000)
        await self.sleep(1234)
        await self.rc.subscribe_measurements(len, 300, neighbours=20)
        await self.kpm.subscribe_ues(len, ["DRB.UEThpDl"], 200)
        await self.rc.subscribe_events(len)

    listeners = app_class(priority=9, on_start=on_start), type("Watcher", (RApp,), {})
    assert short_run("load-balance", *listeners).kpis == short_run("load-balance").kpis


def levels_seen_beside(app, **options):
    """Each UE's strongest level at each time, whichever cell serves it."""
    seen = {}

    def on_report(self, report):
        best = np.fmax(report.serving_rsrp_dbm, report.neighbour_rsrp_dbm[:, 0])
        seen.update({(report.time_ms, ue): level for ue, level in zip(report.ue_id.tolist(), best, strict=True)})

    short_run(app, app_class(on_report=on_report), **options)
    return seen


def test_every_app_meets_the_same_movement_shadowing_and_noise():
    idle, busy = levels_seen_beside("none"), levels_seen_beside("greedy")
    both = idle.keys() & busy.keys()
    assert len(both) > 4500
    assert all(idle[key] == busy[key] for key in both)


def test_apps_get_noisy_levels_and_positions_and_no_mode():
    settings = {"measurement.filter_k": 0}
    seen, periods = levels_seen_beside("none", settings=settings), []
    short_run(type("Watcher", (RApp,), {"on_period": lambda self, data: periods.append(data)}))

    truth = ModelRadio(riclab.load_scenario("urban-ring"), seed=0)
    for now_ms in range(0, 1001, 100):
        truth.measure(now_ms)
    errors_db = [level - truth.rsrp_dbm[:, ue].max() for (time_ms, ue), level in seen.items() if time_ms == 1000]
    assert np.std(errors_db) == pytest.approx(1.5, abs=0.4)
    assert np.std(periods[0].history.position_m[-1] - truth.mobility.position_m.T) == pytest.approx(2, abs=0.3)
    assert np.std(periods[0].history.velocity_m_s[-1] - truth.mobility.velocity_m_s.T) == pytest.approx(0.3, abs=0.05)
    assert abs(np.corrcoef(np.arange(100), truth.mode)[0, 1]) < 0.3


def test_every_control_is_answered_and_every_admitted_handover_ends():
    tally, times = Counter(), set()

    async def on_start(self):
        await self.rc.subscribe_events(lambda events: tally.update(each.event for each in events))
        await self.rc.subscribe_measurements(self.on_report, 100)

    async def on_report(self, report):
        times.add((report.node, report.time_ms))
        tally["asked"] += len(report)
        result = await self.rc.handover(report.ue_id, report.neighbour_cell[:, 0])
        tally.update(admitted=int(result.admitted.sum()), refused=len(result.refusals))

    app = app_class(on_start=on_start, on_report=on_report)
    result = short_run(app, scenario="hex-macro", settings={"warmup_s": 0, "handover.max_ues_per_cell": 8})
    assert len(times) == 3 * 39
    assert tally["refused"] > 0
    assert tally["asked"] == tally["admitted"] + tally["refused"]
    assert tally["admitted"] == tally[MobilityEvent.HANDOVER_COMPLETED] + tally[MobilityEvent.HANDOVER_FAILED]
    assert tally[MobilityEvent.HANDOVER_COMPLETED] == result.kpis.handovers


def two_cells(ids=(0, 1), gnbs=(1, 1), ues=1):
    """Two cells on one mast, and UEs that stand still."""
    cells = [
        {"id": ids[0], "gnb": gnbs[0], "x_m": 0, "y_m": 0, "azimuth_deg": 0},
        {"id": ids[1], "gnb": gnbs[1], "x_m": 0, "y_m": 0, "azimuth_deg": 1, "tx_power_dbm": 45},
    ]
    still = {"ues.count": ues, "ues.modes": ["pedestrian"], "ues.pedestrian.speed_m_s": [0, 0]}
    return {"layout.kind": "listed", "layout.cells": cells, "warmup_s": 0, **still}


@pytest.mark.parametrize("gnbs", [(1, 1), (1, 2)], ids=["one gNB", "two gNBs"])
def test_second_handover_back_is_executed(gnbs):
    cells = []

    def on_report(self, report):
        cells.extend(report.serving_cell.tolist())
        if report.time_ms in (200, 400):
            self.rc.handover(report.ue_id, report.neighbour_cell[:, 0])

    kpis = short_run(app_class(on_report=on_report), settings=two_cells(gnbs=gnbs)).kpis
    assert cells[:6] == [0, 0, 1, 1, 0, 0]
    assert (kpis.handovers, kpis.ping_pong_pct, kpis.interruption_pct) == (2, 50, 100 * 80 / 4000)


def test_a_node_with_no_ues_sends_empty_reports():
    sizes = Counter()
    watcher = app_class(on_report=lambda self, report: sizes.update([(report.node[-1], len(report))]))
    short_run(watcher, "load-balance", settings=two_cells(gnbs=(1, 2)))
    assert sizes == {("1", 1): 39, ("2", 0): 39}
    assert short_run("a3", MARGIN, settings={"ues.count": 0}).kpis.throughput_mbps is None


@pytest.mark.parametrize("app", ["greedy", "a3", "load-balance", MARGIN])
def test_renumbering_and_reordering_cells_changes_nothing(app):
    def network(ids, order):
        cells = [{"id": cell, "x_m": 300 * (n % 3), "y_m": 300 * (n // 3)} for n, cell in enumerate(ids)]
        return {"layout.kind": "listed", "layout.cells": cells[::order]}

    plain = short_run(app, settings=network(range(1, 7), 1))
    assert plain.kpis.handovers > 10
    assert short_run(app, settings=network([2**36 - 1, 5, 0, 900, 4, 2**32], -1)).kpis == plain.kpis


def test_unknown_ues_cells_nodes_and_measurements_are_named():
    failures = []

    async def on_start(self):
        for result in await self.rc.handover([500, 0], [1, 99]), await self.rc.handover(0, 1, node="gnb_7"):
            failures.extend((refusal.cause, refusal.detail) for refusal in result.refusals)
        try:
            await self.kpm.subscribe_ues(len, ["DRB.UEThpDL"])
        except SubscriptionError as error:
            failures.append((error.cause, error.detail))

    short_run(app_class(on_start=on_start), settings=two_cells(ues=2))
    expected = [
        (Cause.CONTROL_MESSAGE_INVALID, "unknown UE 500 (known: 0, 1)"),
        (Cause.CONTROL_MESSAGE_INVALID, "unknown cell 99 (known: 0, 1)"),
        (Cause.NODE_UNKNOWN, "(known: gnb_001_001_00000001)"),
        (Cause.INFORMATION_UNAVAILABLE, "did you mean 'DRB.UEThpDl'?"),
    ]
    for (cause, detail), (expected_cause, words) in zip(failures, expected, strict=True):
        assert cause == expected_cause
        assert words in detail
