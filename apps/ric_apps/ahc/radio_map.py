"""The random forest that forecasts per-cell RSRP from a position, rasterised into a 3-D map for fast look-up."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ric.sdk.preparation import Arrays
from ric_apps.ahc.compiled import kernel
from ric_apps.ahc.levels import Levels
from ric_apps.ahc.utility import Reals
from ric_schemas.columns import Float32Array, Float64Array, Int64Array

HEIGHTS_M = np.array([0, 30, 42, 60, 80, 105, 145, 210, 300], float)
GROUND_BELOW_M = 15
PIXEL_M = 8.0
MAX_BYTES = 64 * 2**20
"""A larger area, or more cells, gets larger pixels."""
VOXEL_M = np.array([6, 6, 10])
STEPS_PER_DB = -12
TREES, TREE_SAMPLE, TREE_AXES, MIXTURES = 14, 0.4, 3, 3


class Voxels(NamedTuple):
    """Samples, averaged within small boxes: a UE that stands still says no more about the site than one that passes."""

    position_m: Float64Array
    level_db: Float32Array
    """(voxels, cells + 1) the shares, and then the total."""


class RadioMap:
    def __init__(self, arrays: Arrays) -> None:
        self._origin_m, self._pixel_m, self._heights_m = (
            arrays[f"map_{key}_m"] for key in ("origin", "pixel", "heights")
        )
        layers, *self._size, cells = arrays["map_shares"].shape
        self._shares = arrays["map_shares"].reshape(-1, cells)
        self._total_dbm = arrays["map_total_dbm"].ravel()
        self._layer_step = math.prod(self._size)
        self._top = layers - 1
        self._own_copy = False

    def nearest(self, position_m: Float64Array) -> Levels:
        """The levels of all cells in the pixel of each position (..., 3)."""
        pixel = self._pixels(position_m)
        return Levels(np.divide(self._shares[pixel], STEPS_PER_DB, dtype=np.float32), self._total_dbm[pixel])

    def along(self, path_m: Float64Array, cell: Int64Array) -> tuple[Float32Array, Float32Array]:
        """Shares (ues, cells, times) of the cells (ues, cells) on paths (ues, times, 3): interpolated, and the lowest
        of the eight pixels around. The second shows a hole that a slightly different path would meet."""
        return _interpolated(self._shares, self._coordinates(path_m), cell, self._size[1], self._layer_step)

    def correct(self, position_m: Float64Array, share_db: Float32Array, rate: float) -> None:
        """Move the pixels of positions (n, 3) towards what was measured there. Only this object sees the change."""
        if not self._own_copy:
            self._shares, self._own_copy = self._shares.copy(), True
        pixel = self._pixels(position_m)
        self._shares[pixel] = _stored((1 - rate) / STEPS_PER_DB * self._shares[pixel] + rate * share_db)

    def _pixels(self, position_m: Float64Array) -> Int64Array:
        return self._flat(np.rint(self._coordinates(position_m)).astype(np.int64))

    def _flat(self, index: Int64Array) -> Int64Array:
        flat: Int64Array = index[..., 0] * self._size[1] + index[..., 1] + index[..., 2] * self._layer_step
        return flat

    def _coordinates(self, position_m: Float64Array) -> Float64Array:
        """Fractional x, y and layer. A position outside the map is at its edge."""
        place = np.empty_like(position_m)
        for axis, size in enumerate(self._size):
            place[..., axis] = np.clip((position_m[..., axis] - self._origin_m[axis]) / self._pixel_m, 0, size - 1)
        place[..., 2] = np.interp(_levelled(position_m[..., 2]), self._heights_m, np.arange(self._top + 1))
        return place


@kernel
def _interpolated(
    shares: Reals, place: Float64Array, cell: Int64Array, x_step: int, layer_step: int
) -> tuple[Float32Array, Float32Array]:
    shape = len(cell), cell.shape[1], place.shape[1]
    mean_db, lowest_db = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    for ue in range(len(cell)):
        for time in range(place.shape[1]):
            for corner in range(8):
                pixel, weight = 0, 1.0
                for axis, step in enumerate((x_step, 1, layer_step)):
                    low, upper = int(place[ue, time, axis]), corner >> axis & 1
                    beyond = place[ue, time, axis] - low
                    pixel += step * (low + upper)
                    weight *= beyond if upper else 1 - beyond
                if weight > 0:
                    for column in range(cell.shape[1]):
                        share_db = shares[pixel, cell[ue, column]] * (1 / STEPS_PER_DB)
                        mean_db[ue, column, time] += weight * share_db
                        lowest_db[ue, column, time] = min(lowest_db[ue, column, time], share_db)
    return mean_db, lowest_db


def voxels(position_m: Float64Array, level_db: Reals) -> Voxels:
    position_m = np.column_stack([position_m[:, :2], _levelled(position_m[:, 2])])
    box = ((position_m - position_m.min(axis=0)) // VOXEL_M).astype(np.int64).T
    _, voxel = np.unique(np.ravel_multi_index(box, box.max(axis=1) + 1), return_inverse=True)
    return Voxels(_means(position_m, voxel), _means(level_db, voxel))


def fit_map(parts: Sequence[Voxels], progress: Callable[[float], object]) -> Arrays:
    """Trees are grown and rasterised one at a time, since together they would take gigabytes."""
    from sklearn.tree import ExtraTreeRegressor

    position_m, level_db = voxels(*map(np.concatenate, zip(*parts, strict=True)))
    origin_m, extent_m = position_m[:, :2].min(axis=0), np.ptp(position_m[:, :2], axis=0)
    position_m[:, :2] -= origin_m
    heights_m = HEIGHTS_M[np.unique(np.abs(position_m[:, 2, None] - HEIGHTS_M).argmin(axis=1))]
    pixel_m = max(PIXEL_M, math.sqrt(extent_m.prod() * len(heights_m) * level_db.shape[1] / MAX_BYTES))
    axes_m = [np.arange(0, each + pixel_m, pixel_m) for each in extent_m]
    z_m, x_m, y_m = np.meshgrid(heights_m, *axes_m, indexing="ij")
    grid_m = np.column_stack([x_m.ravel(), y_m.ravel(), z_m.ravel()]).astype(np.float32)

    rng = np.random.default_rng(0)
    mean_db = np.zeros((len(grid_m), level_db.shape[1]), np.float32)
    for index in range(TREES):
        # Each tree has axes of its own, so that the forest's cells are round, not square.
        angles = (np.arange(TREE_AXES) + index / TREES) * np.pi / TREE_AXES
        sample = np.sort(rng.permutation(len(position_m))[: math.ceil(TREE_SAMPLE * len(position_m))])
        # Splits are judged on a few mixtures of the cells, which is far quicker. Leaves then average all voxels.
        mixtures = level_db[sample] @ rng.standard_normal((level_db.shape[1], MIXTURES))
        inputs = _projected(position_m, angles)
        tree = ExtraTreeRegressor(max_features=2, random_state=index).fit(inputs[sample], mixtures)
        leaves = _means(level_db, tree.apply(inputs)) / TREES
        mean_db += leaves.take(tree.apply(_projected(grid_m, angles)), axis=0)
        progress((index + 1) / TREES)
    return {
        "map_origin_m": origin_m,
        "map_pixel_m": np.array(pixel_m),
        "map_heights_m": heights_m,
        "map_shares": _stored(mean_db[:, :-1]).reshape(*z_m.shape, -1),
        "map_total_dbm": mean_db[:, -1].astype(np.float16),
    }


def _means(values: Reals, group: Int64Array) -> Reals:
    """Of the rows of each group, by group number."""
    from scipy import sparse

    weight = (1 / np.bincount(group)[group]).astype(values.dtype)
    means: Reals = sparse.csr_array((weight, (group, np.arange(len(group))))) @ values
    return means


def _projected(position_m: Reals, angles: Float64Array) -> Float32Array:
    """The air is set far from the ground, as propagation there is of another kind."""
    projected = np.empty((len(position_m), len(angles) + 1), np.float32)
    for column, angle in enumerate(angles.tolist()):
        projected[:, column] = position_m[:, 0] * math.cos(angle) + position_m[:, 1] * math.sin(angle)
    projected[:, -1] = position_m[:, 2] + 200 * (position_m[:, 2] > 0)
    return projected


def _levelled(height_m: Float64Array) -> Float64Array:
    """Near the ground, a reported height is mostly error."""
    return np.where(height_m < GROUND_BELOW_M, 0, np.maximum(height_m, HEIGHTS_M[1]))


def _stored(share_db: Reals) -> Reals:
    stored: Reals = np.rint(np.clip(share_db * STEPS_PER_DB, 0, 255)).astype(np.uint8)
    return stored
