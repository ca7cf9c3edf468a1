"""Gaussian random fields that are fixed in space, one per site: the source of shadowing and of the LOS state."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import fft

from e2sim.ran.compiled import f32, prefetch
from ric_schemas.columns import Float32Array
from ric_schemas.kernels import inlined

POINTS = 384
POINTS_PER_DECORRELATION = 8
"""So a field repeats after 48 decorrelation distances, and its memory does not depend on the area."""
_LAYERS_AT_ONCE = 16
_CACHE_LINE_BYTES = 64


def draw_fields(exponents: Sequence[int], sites: int, rng: np.random.Generator) -> Float32Array:
    """(kinds, POINTS, POINTS, sites + 1), of unit variance, with one kind of field for each exponent.

    The correlation is exp(-(distance / decorrelation)^exponent): rough at every scale for 1, and smooth for 2.
    Sites lie side by side in memory, for the look-up. The last layer is the part that they can have in common.
    """
    fields = np.empty((len(exponents), POINTS, POINTS, sites + 1), f32)
    amplitudes = {exponent: _amplitude_spectrum(exponent) for exponent in set(exponents)}
    for grid, exponent in zip(fields, exponents, strict=True):
        amplitude = amplitudes[exponent]
        for layers in np.split(grid, range(_LAYERS_AT_ONCE, sites + 1, _LAYERS_AT_ONCE), axis=-1):
            white = rng.standard_normal((layers.shape[-1], *amplitude.shape, 2), f32).view(np.complex64)[..., 0]
            white *= amplitude
            layers[:] = np.moveaxis(fft.irfft2(white, norm="ortho", overwrite_x=True), 0, -1)
    return fields


def _amplitude_spectrum(exponent: int) -> Float32Array:
    lag = np.minimum(np.arange(POINTS), POINTS - np.arange(POINTS))
    correlation = np.exp(-((np.hypot(lag[:, None], lag) / POINTS_PER_DECORRELATION) ** exponent))
    # Interpolating between grid points averages some variance away. This is what is left, over all places.
    left = (4 + 4 * correlation[0, 1] + correlation[1, 1]) / 9
    power = np.maximum(fft.rfft2(correlation).real, 0) / (2 * left)
    # The inverse transform keeps only the symmetric half of these two columns.
    power[:, [0, -1]] *= 2
    amplitude: Float32Array = np.sqrt(power).astype(f32)
    return amplitude


@inlined
def sample(field: Float32Array, x: float, y: float, correlation: float, out: Float32Array) -> None:
    """Fill `out` (sites + 1,) with each site's value of one kind of field, at a place that is given in grid points."""
    left = math.floor(x)
    low = math.floor(y)
    x0, x1 = np.uint64(left % POINTS), np.uint64((left + 1) % POINTS)
    y0, y1 = np.uint64(low % POINTS), np.uint64((low + 1) % POINTS)
    u, v = f32(x - left), f32(y - low)
    a, b, c, d = (f32(1) - u) * (f32(1) - v), u * (f32(1) - v), (f32(1) - u) * v, u * v
    for layer in range(len(out)):
        value = a * field[y0, x0, layer] + b * field[y0, x1, layer] + c * field[y1, x0, layer]
        out[layer] = value + d * field[y1, x1, layer]
    if correlation:
        own = f32(math.sqrt(1 - correlation))
        common = f32(math.sqrt(correlation)) * out[-1]
        for layer in range(len(out)):
            out[layer] = own * out[layer] + common


@inlined
def prefetch_sample(field: Float32Array, x: float, y: float) -> None:
    """Start to load what `sample` will read at this place. Otherwise it spends most of its time waiting."""
    row_bytes = field.strides[0]
    point_bytes = field.strides[1]
    corner = math.floor(y) % POINTS * row_bytes + math.floor(x) % POINTS * point_bytes
    address = np.int64(field.ctypes.data) + corner
    for offset in range(0, 2 * point_bytes + _CACHE_LINE_BYTES - 1, _CACHE_LINE_BYTES):
        prefetch(address + offset)
        prefetch(address + offset + row_bytes)
