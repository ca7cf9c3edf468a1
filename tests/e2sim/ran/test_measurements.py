import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from e2sim.ran.interference import Interference
from e2sim.ran.layout import Cells
from e2sim.ran.measurements import measure
from e2sim.scenario import Radio
from ric_schemas.identifiers import NO_CELL
from scripted_radio import A, B, C, ScriptedNetwork

FIRST_UE = np.array([0])


def test_rsrq_and_sinr_match_a_hand_calculation():
    # In units of the serving power: neighbours 0.1 and 0.01 at half load, and noise of -123.24 dBm is 0.00474.
    report = ScriptedNetwork((-110, -100, -120)).measure(FIRST_UE, 2)
    assert (report.serving_cell.item(), report.serving_rsrp_dbm.item()) == (B, -100)
    assert report.serving_sinr_db.item() == approx(12.237, abs=0.002)  # 1 / 0.05974
    assert report.serving_rsrq_db.item() == approx(-11.044, abs=0.002)  # 1 / (12 x 1.05974)
    assert report.neighbour_cell.tolist() == [[A, C]]
    assert report.neighbour_rsrq_db[0] == approx([-21.044, -31.044], abs=0.002)


def test_rsrq_of_a_lone_cell_is_one_twelfth():
    report = ScriptedNetwork((-50, -190, -190)).measure(FIRST_UE, 1)
    assert report.serving_rsrq_db.item() == approx(-10.79, abs=0.005)


def test_cells_beyond_the_reported_neighbours_still_interfere():
    report = ScriptedNetwork((-60, -60, -60), settings={"radio.interfering_load": 1}).measure(FIRST_UE, 1)
    assert report.serving_sinr_db.item() == approx(-3.01, abs=0.005)


def test_levels_are_rounded_to_a_128th_of_a_db_and_clipped():
    report = ScriptedNetwork((70, -90.123, -250)).measure(FIRST_UE, 2)
    assert report.serving_rsrp_dbm.item() == 55
    assert report.neighbour_rsrp_dbm.tolist() == [[-90.125, -200]]


LEVELS = st.sampled_from([np.nan, -90.0]) | st.integers(-156 * 128, -31 * 128).map(lambda steps: steps / 128)


@given(data=st.data(), cells=st.integers(1, 14), ues=st.integers(1, 10), neighbours=st.integers(1, 10))
def test_neighbours_are_ranked_as_by_a_plain_sort(data, cells, ues, neighbours):
    def draw(values, count):
        return data.draw(st.lists(values, min_size=count, max_size=count))

    levels = np.float32(draw(LEVELS, cells * ues)).reshape(cells, ues)
    serving = np.array(draw(st.integers(0, cells - 1), ues))
    chosen = np.flatnonzero(draw(st.booleans(), ues))
    ids = 2**36 - 1 - np.arange(cells)
    model = Interference(Radio(), Cells(ids, ids, ids), ues)
    background = model.links, model.coupling, 1

    report = measure(levels, levels, ids, serving[chosen], chosen, neighbours, *background)

    assert report.serving_cell.tolist() == ids[serving[chosen]].tolist()
    for row, ue in enumerate(chosen):
        heard = [cell for cell in range(cells) if cell != serving[ue] and not np.isnan(levels[cell, ue])]
        best = sorted(heard, key=levels[:, ue].__getitem__, reverse=True)[:neighbours]
        padding = neighbours - len(best)
        assert report.neighbour_cell[row].tolist() == [*ids[best], *[NO_CELL] * padding]
        assert np.array_equal(report.neighbour_rsrp_dbm[row], [*levels[best, ue], *[np.nan] * padding], equal_nan=True)
