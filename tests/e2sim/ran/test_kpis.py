import numpy as np
import pytest
from pytest import approx

from e2sim.ran.kpis import score
from scripted_radio import BETWEEN, ON_A, ON_B, PEAK_MBPS, A, B, ScriptedNetwork


# 0.6 x log2(1 + SINR) x 19.08 MHz, against noise of -123.24 dBm.
@pytest.mark.parametrize(("sinr_db", "mbps"), [(-10.1, 0), (-9.9, 1.609), (0, 11.448), (10, 39.604), (30, 83.952)])
def test_throughput_is_the_attenuated_shannon_bound(sinr_db, mbps):
    network = ScriptedNetwork((-123.24 + sinr_db, -190, -190))
    network.run_to(500)
    assert network.kpis.throughput_mbps == approx(mbps, abs=0.005)


def test_other_cells_interfere_by_their_load():
    network = ScriptedNetwork((-60, -60, -60))
    network.run_to(500)
    assert network.kpis.throughput_mbps == approx(11.448, abs=0.005)


def test_a_cell_is_shared_equally_and_each_mode_is_scored_alone():
    network = ScriptedNetwork(ON_A, ON_A, ON_B)
    network.radio.mode = np.array([0, 0, 4])
    network.run_to(1000)
    result = score(network)
    assert (result.kpis.throughput_mbps, result.kpis.throughput_p5_mbps) == approx((PEAK_MBPS * 2 / 3, PEAK_MBPS / 2))
    by_mode = {mode: kpis.throughput_mbps for mode, kpis in result.by_mode.items()}
    assert by_mode == approx({"pedestrian": PEAK_MBPS / 2, "train": PEAK_MBPS})


def test_utility_and_rates_of_a_ping_pong():
    network = ScriptedNetwork((-60, -70, -120), settings={"radio.interfering_load": 0})
    network.ask(B)
    network.run_to(500)
    network.ask(A)
    network.run_to(2000)
    kpis = network.kpis
    assert kpis.utility == approx(1.92 * PEAK_MBPS - 2 * 5 - 10)
    assert (kpis.handovers_per_ue_min, kpis.interruption_pct) == (60, 4)
    assert kpis.rsrp_dbm == approx(-60 - 10 * 460 / 1920)


def test_the_failure_rate_is_of_attempts():
    network = ScriptedNetwork(ON_A, BETWEEN, BETWEEN, BETWEEN)
    network.hand_over(1, np.arange(4), np.full(4, B))
    network.run_to(1000)
    assert (network.kpis.handovers, network.kpis.handover_failure_pct) == (3, 25)


def test_the_warm_up_is_not_scored_even_if_it_ends_between_ticks():
    network = ScriptedNetwork(BETWEEN, settings={"warmup_s": 0.57, "duration_s": 1})
    network.ask(B)
    network.run_to(500)
    assert (network.kpis.handovers, network.kpis.utility, network.kpis.throughput_mbps) == (0, 0, None)
    network.ask(A)
    while not network.ended:
        network.tick()
    # The second interruption lasts from 550 to 590 ms.
    assert (network.now_ms, network.kpis.handovers, network.kpis.interruption_pct) == (1570, 1, 2)
