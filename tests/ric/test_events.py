import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ric import events


def test_entering_conditions_follow_ts_38_331():
    serving, neighbours = np.array([-90.0]), np.array([[-85.9, -86.0, np.nan]])
    assert events.a3(serving, neighbours, offset_db=3, hysteresis_db=1).tolist() == [[True, False, False]]
    assert events.a1(np.array([-88.9, -89]), -90, 1).tolist() == [True, False]
    assert events.a2(np.array([-91.1, -91]), -90, 1).tolist() == [True, False]
    assert events.a4(neighbours, -87, 1).tolist() == [[True, False, False]]
    assert events.a5(serving, neighbours, -88, -87, 1).tolist() == [[True, False, False]]
    assert not events.a5(serving, neighbours, -89, -87, 1).any()


def test_cells_without_an_offset_keep_their_level():
    offsets = events.CellOffsets({5: 2, 0: -3})
    assert offsets.added(np.zeros((1, 5), np.float32), np.array([[0, 3, 5, 9, -1]])).tolist() == [[-3, 0, 2, 0, 0]]


@given(
    st.lists(st.tuples(st.integers(0, 1), st.booleans(), st.booleans(), st.booleans()), max_size=25),
    st.sampled_from([0, 40, 100, 160, 480]),
)
def test_time_to_trigger_needs_an_unbroken_run_of_reports(reports, ttt_ms):
    """Each report is (serving cell, cell 10 enters, cell 11 enters, listed in reverse). Cell 10 is the stronger."""
    timers = events.TimeToTrigger()
    needed = -(-ttt_ms // 100) + 1
    for index, (serving, *entered, reverse) in enumerate(reports):
        order = slice(None, None, -1 if reverse else 1)
        columns = (np.array([row[order]]) for row in ([10, 11], [-80.0, -81.0]))
        ue, target = timers.update(
            100 * index, ttt_ms, np.array([entered[order]]), np.array([7]), np.array([serving]), *columns
        )
        recent = reports[max(index + 1 - needed, 0) : index + 1]
        held = [10 + n for n in (0, 1) if len(recent) == needed and all(r[0] == serving and r[1 + n] for r in recent)]
        assert (ue.tolist(), target.tolist()) == ([7] * len(held[:1]), held[:1])
