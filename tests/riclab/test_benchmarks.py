import pytest

import riclab
from riclab.benchmarks import simulation
from riclab.benchmarks.rows import Row


def test_a_ratio_is_the_median_of_neighbouring_pairs():
    row = Row.of("work", "unit", [10, 40, 90], [{"rate": 10}, {"rate": 5}, {"rate": 30}], "rate")
    assert (row.value, row.yardstick, row.ratio) == (40, 10, 3)


def test_a_row_stands_beside_what_the_yardstick_script_prints(tmp_path, monkeypatch):
    monkeypatch.setattr(simulation, "LOCKSTEP_TICKS", 20)
    (tmp_path / "zmq_floor.py").write_text("""print('chatter'); print('{"loop_p50_us": 250}')""")
    (row,) = riclab.bench(["lockstep"], yardsticks=tmp_path, repeats=1).rows
    assert row.yardstick == 250
    assert row.ratio == pytest.approx(row.value / 250)
