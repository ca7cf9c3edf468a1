"""Gaussian random fields that are fixed in space, one per site: the source of shadowing and of the LOS state."""

import math

import numpy as np
from scipy import fft

from e2sim.ran.compiled import f32, kernel
from ric_schemas.columns import Float32Array

POINTS = 384
POINTS_PER_DECORRELATION = 8
"""So a field repeats after 48 decorrelation distances, and its memory does not depend on the area."""


class SiteFields:
    """Unit variance, with correlation exp(-distance / decorrelation_m) and none between sites."""

    def __init__(self, sites: int, decorrelation_m: float, rng: np.random.Generator) -> None:
        self._points_per_m = POINTS_PER_DECORRELATION / decorrelation_m
        # The last layer is the part that sites have in common. Sites lie side by side in memory, for the look-up.
        self._grid = np.empty((POINTS, POINTS, sites + 1), f32)
        amplitude = _amplitude_spectrum()
        for layer in range(sites + 1):
            white = rng.standard_normal((*amplitude.shape, 2), f32).view(np.complex64)[..., 0]
            self._grid[..., layer] = fft.irfft2(amplitude * white, norm="ortho")

    def sample(self, position_m: Float32Array, out: Float32Array, correlation: float = 0, below_m: float = 0) -> None:
        """Fill `out` (ues, sites) for positions (3, ues). Sites are correlated for UEs up to the height `below_m`."""
        _interpolate(self._grid, self._points_per_m, position_m, float(correlation), float(below_m), out)


def _amplitude_spectrum() -> Float32Array:
    lag = np.minimum(np.arange(POINTS), POINTS - np.arange(POINTS))
    correlation = np.exp(-np.hypot(lag[:, None], lag) / POINTS_PER_DECORRELATION)
    # Interpolating between grid points averages some variance away. This is what is left, over all places.
    left = (4 + 4 * correlation[0, 1] + correlation[1, 1]) / 9
    power = np.maximum(fft.rfft2(correlation).real, 0) / (2 * left)
    # The inverse transform keeps only the symmetric half of these two columns.
    power[:, [0, -1]] *= 2
    amplitude: Float32Array = np.sqrt(power).astype(f32)
    return amplitude


@kernel
def _interpolate(
    grid: Float32Array,
    points_per_m: float,
    position_m: Float32Array,
    correlation: float,
    below_m: float,
    out: Float32Array,
) -> None:
    ues, sites = out.shape
    ground_own, ground_common = f32(math.sqrt(1 - correlation)), f32(math.sqrt(correlation))
    for ue in range(ues):
        x, y = position_m[0, ue] * points_per_m, position_m[1, ue] * points_per_m
        left, low = math.floor(x), math.floor(y)
        x0, x1 = np.uint64(left % POINTS), np.uint64((left + 1) % POINTS)
        y0, y1 = np.uint64(low % POINTS), np.uint64((low + 1) % POINTS)
        u, v = f32(x - left), f32(y - low)
        a, b, c, d = (f32(1) - u) * (f32(1) - v), u * (f32(1) - v), (f32(1) - u) * v, u * v

        own, common = f32(1), f32(0)
        if position_m[2, ue] <= below_m:
            own = ground_own
            common = a * grid[y0, x0, sites] + b * grid[y0, x1, sites] + c * grid[y1, x0, sites]
            common = ground_common * (common + d * grid[y1, x1, sites])
        for site in range(sites):
            value = a * grid[y0, x0, site] + b * grid[y0, x1, site] + c * grid[y1, x0, site] + d * grid[y1, x1, site]
            out[ue, site] = own * value + common
