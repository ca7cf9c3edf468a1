"""Gaussian random fields that are fixed in space, one per site: the source of shadowing and of the LOS state."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import fft

from e2sim.ran.compiled import f32, prefetch
from e2sim.ran.state import Records
from ric_schemas.columns import Float32Array, Float64Array
from ric_schemas.kernels import in_place, inlined

POINTS = 384
POINTS_PER_DECORRELATION = 8
"""So a field repeats after 48 decorrelation distances, and its memory does not depend on the area."""
_LAYERS_AT_ONCE = 16
_CACHE_LINE_BYTES = 64

PLACES_AT_ONCE = 112
"""So few that their values stay in the processor's cache. At a power of two, rows would compete for its lines."""
BATCH = np.dtype(
    [
        ("x", np.float64, PLACES_AT_ONCE),  # In grid points.
        ("y", np.float64, PLACES_AT_ONCE),
        ("correlation", np.float64, PLACES_AT_ONCE),  # Between any two sites.
        ("is_wanted", np.uint8, PLACES_AT_ONCE),
        ("column", np.uint32, PLACES_AT_ONCE),  # The grid point below and to the left,
        ("row", np.uint32, PLACES_AT_ONCE),
        ("u", np.float32, PLACES_AT_ONCE),  # and how far the place is towards the next ones.
        ("v", np.float32, PLACES_AT_ONCE),
        ("own", np.float32, PLACES_AT_ONCE),  # The weights of a site's own layer, and of the common one.
        ("shared", np.float32, PLACES_AT_ONCE),
    ]
)
"""The places at which to sample a field. The caller fills the first four fields, and the others are working space."""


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


def sample(field: Float32Array, points: Float64Array, correlation: Float64Array) -> Float32Array:
    """(places, sites) the values of one kind of field at `points` (2, places), which are given in grid points.

    `correlation` (places,) is that between any two sites.
    """
    values = np.empty((len(correlation), field.shape[2]), f32)
    batch = np.ones(1, BATCH)
    for first in range(0, len(values), PLACES_AT_ONCE):
        places = slice(first, first + PLACES_AT_ONCE)
        count = len(correlation[places])
        batch["x"][0, :count] = points[0, places]
        batch["y"][0, :count] = points[1, places]
        batch["correlation"][0, :count] = correlation[places]
        sample_batch(field, batch, count, values[places])
    return values[:, :-1]


@in_place
def sample_batch(field: Float32Array, batches: Records, count: int, out: Float32Array) -> None:
    """Fill `out` (places, sites + 1) for those of the first `count` places of one `BATCH` that are wanted."""
    batch = batches[0]
    for place in range(count):
        left = np.floor(batch.x[place])
        low = np.floor(batch.y[place])
        batch.column[place] = _wrapped(left)
        batch.row[place] = _wrapped(low)
        batch.u[place] = batch.x[place] - left
        batch.v[place] = batch.y[place] - low
        batch.own[place] = math.sqrt(1 - batch.correlation[place])
        batch.shared[place] = math.sqrt(batch.correlation[place])

    # Without this, the next loop would spend most of its time waiting for memory.
    row_bytes = field.strides[0]
    point_bytes = field.strides[1]
    for place in range(count):
        if batch.is_wanted[place]:
            address = np.int64(field.ctypes.data) + batch.row[place] * row_bytes + batch.column[place] * point_bytes
            for offset in range(0, 2 * point_bytes + _CACHE_LINE_BYTES - 1, _CACHE_LINE_BYTES):
                prefetch(address + offset)
                prefetch(address + offset + row_bytes)

    last = np.uint64(field.shape[2] - 1)
    for place in range(count):
        if not batch.is_wanted[place]:
            continue
        x0, y0 = batch.column[place], batch.row[place]
        x1, y1 = np.uint32((x0 + 1) * (x0 < POINTS - 1)), np.uint32((y0 + 1) * (y0 < POINTS - 1))
        u, v = batch.u[place], batch.v[place]
        a, b, c, d = (f32(1) - u) * (f32(1) - v), u * (f32(1) - v), (f32(1) - u) * v, u * v
        common = a * field[y0, x0, last] + b * field[y0, x1, last] + c * field[y1, x0, last] + d * field[y1, x1, last]
        common *= batch.shared[place]
        own = batch.own[place]
        for layer in range(field.shape[2]):
            value = a * field[y0, x0, layer] + b * field[y0, x1, layer] + c * field[y1, x0, layer]
            out[place, layer] = own * (value + d * field[y1, x1, layer]) + common


@inlined
def _wrapped(point: float) -> float:
    """A whole number modulo `POINTS`, in steps that can be vectorised. Not even NaN leaves the grid."""
    rest = point - POINTS * np.floor(point / POINTS)
    return rest if 0 <= rest < POINTS else 0.0
