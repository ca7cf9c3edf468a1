import numba
import numpy as np

from e2sim.ran import compiled
from e2sim.ran.compiled import f32

atan2_deg = numba.njit(compiled.atan2_deg)
db_to_linear = numba.njit(compiled.db_to_linear)


def test_db_to_linear_is_within_a_ten_thousandth_of_a_db():
    db = np.linspace(-370, 370, 50_001, dtype=f32)
    linear = np.array([db_to_linear(value) for value in db], float)
    assert np.abs(10 * np.log10(linear) - db).max() < 0.0001


def test_db_to_linear_keeps_nan():
    assert np.isnan(db_to_linear(f32("nan")))


def test_atan2_is_within_a_thousandth_of_a_degree():
    angles = np.linspace(-179.99, 180, 7201)
    for radius in 0.001, 1, 1e6:
        y, x = (radius * np.array([np.sin(np.radians(angles)), np.cos(np.radians(angles))])).astype(f32)
        assert np.abs(list(map(atan2_deg, y, x)) - angles).max() < 0.001
    assert atan2_deg(f32(0), f32(0)) == 0
