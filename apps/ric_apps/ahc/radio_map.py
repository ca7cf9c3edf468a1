"""The random forest that forecasts per-cell RSRP from a position, rasterised into a 3-D map for fast look-up."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from ric.sdk.preparation import Arrays
from ric_apps.ahc.levels import Levels
from ric_apps.ahc.utility import Reals, Values
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.kernels import kernel

HEIGHTS_M = np.array([0, 30, 42, 60, 80, 105, 145, 210, 300], float)
GROUND_BELOW_M = 15
PIXEL_M = 8.0
MAX_BYTES = 64 * 2**20
"""A larger area, or more cells, gets larger pixels."""
VOXEL_M = np.array([6, 6, 10])
STEPS_PER_DB = -12
TREES, TREE_SAMPLE, TREE_AXES, MIXTURES = 14, 0.4, 3, 3
TREES_AT_ONCE = 2


class Voxels(NamedTuple):
    """Samples, averaged within small boxes: a UE that stands still says no more about the site than one that passes."""

    position_m: Float64Array
    level_db: Float32Array
    """(voxels, cells + 1) the shares, and then the total."""


class RadioMap:
    def __init__(self, arrays: Arrays) -> None:
        _, width, depth, cells = arrays["map_shares"].shape
        self._grid = arrays["map_origin_m"], float(arrays["map_pixel_m"]), np.array([width, depth])
        self._heights_m = arrays["map_heights_m"]
        self._steps = np.array([depth, 1, width * depth])
        """From one pixel to the next in x, in y and upwards."""
        self._shares = arrays["map_shares"].reshape(-1, cells)
        self._total_dbm = arrays["map_total_dbm"].ravel()
        # Runs share the model's arrays, so corrected pixels are kept apart. Patch 0 stands for none.
        self._patch_of, self._patches = np.zeros(0, np.int32), np.zeros((1, cells), np.uint8)

    def nearest(self, position_m: Float64Array) -> Levels:
        """The levels of all cells in the pixel of each position (..., 3)."""
        pixel = self._pixels(position_m)
        return Levels(self._shares_db(pixel), self._total_dbm[pixel])

    def along(self, path_m: Float64Array, cell: Int64Array) -> tuple[Float32Array, Float32Array]:
        """Shares (ues, cells, times) of the cells (ues, cells) on paths (ues, times, 3): interpolated, and the lowest
        of the eight pixels around. The second shows a hole that a slightly different path would meet."""
        stored = self._shares, self._patch_of, self._patches
        return _interpolated(*stored, self._coordinates(path_m), cell, self._steps)

    def correct(self, position_m: Float64Array, share_db: Float32Array, rate: float) -> None:
        """Move the pixels of positions (n, 3) towards what was measured there. Only this object sees the change."""
        if not len(self._patch_of):
            self._patch_of = np.zeros(len(self._shares), np.int32)
        pixel = self._pixels(position_m)
        corrected = _stored((1 - rate) * self._shares_db(pixel) + rate * share_db)
        new = np.unique(pixel[self._patch_of[pixel] == 0])
        self._patch_of[new] = len(self._patches) + np.arange(len(new))
        self._patches = np.concatenate([self._patches, self._shares[new]])
        self._patches[self._patch_of[pixel]] = corrected

    def _shares_db(self, pixel: Int64Array) -> Float32Array:
        stored = self._shares.take(pixel, axis=0)
        if len(self._patch_of):
            patch = self._patch_of[pixel]
            stored[patch > 0] = self._patches[patch[patch > 0]]
        return stored * np.float32(1 / STEPS_PER_DB)

    def _pixels(self, position_m: Float64Array) -> Int64Array:
        pixel: Int64Array = (np.rint(self._coordinates(position_m)) @ self._steps).astype(np.int64)
        return pixel

    def _coordinates(self, position_m: Float64Array) -> Float64Array:
        places = _coordinates(position_m.reshape(-1, 3).astype(float), *self._grid, self._heights_m)
        return places.reshape(position_m.shape)


@kernel
def _coordinates(
    position_m: Float64Array, origin_m: Float64Array, pixel_m: float, size: Int64Array, heights_m: Float64Array
) -> Float64Array:
    """Fractional x, y and layer. A position outside the map is at its edge."""
    place = np.empty(position_m.shape)
    for row in range(len(place)):
        for axis in range(2):
            place[row, axis] = min(max(0.0, (position_m[row, axis] - origin_m[axis]) / pixel_m), size[axis] - 1)
        height_m, place[row, 2] = _levelled(position_m[row, 2]), 0
        for layer in range(len(heights_m) - 1):
            place[row, 2] += min(max(0.0, (height_m - heights_m[layer]) / (heights_m[layer + 1] - heights_m[layer])), 1)
    return place


@kernel
def _interpolated(
    shares: Reals, patch_of: Reals, patches: Reals, place: Float64Array, cell: Int64Array, steps: Int64Array
) -> tuple[Float32Array, Float32Array]:
    shape = len(cell), cell.shape[1], place.shape[1]
    mean_db, lowest_db = np.empty(shape, np.float32), np.empty(shape, np.float32)
    pixels, weights = np.empty(8, np.uint64), np.empty(8)
    for ue in range(len(cell)):
        for time in range(place.shape[1]):
            # Each axis on which the place is between two pixels doubles the corners.
            corners, pixels[0], weights[0] = 1, 0, 1
            for axis in range(3):
                low = int(place[ue, time, axis])
                beyond = place[ue, time, axis] - low
                for corner in range(corners):
                    pixels[corner] += np.uint64(low * steps[axis])
                    pixels[corners + corner] = pixels[corner] + np.uint64(steps[axis])
                    weights[corners + corner] = weights[corner] * beyond
                    weights[corner] *= 1 - beyond
                corners *= 2 if beyond else 1
            for column in range(cell.shape[1]):
                mean, lowest = 0.0, 0
                for corner in range(corners):
                    patch, index = patch_of[pixels[corner]] if len(patch_of) else 0, np.uint64(cell[ue, column])
                    stored = patches[patch, index] if patch else shares[pixels[corner], index]
                    mean, lowest = mean + weights[corner] * stored, max(lowest, stored)
                mean_db[ue, column, time] = mean * (1 / STEPS_PER_DB)
                lowest_db[ue, column, time] = lowest * (1 / STEPS_PER_DB)
    return mean_db, lowest_db


def voxels(position_m: Float64Array, level_db: Reals) -> Voxels:
    position_m = np.column_stack([position_m[:, :2], _levelled(position_m[:, 2])])
    box = ((position_m - position_m.min(axis=0)) // VOXEL_M).astype(np.int64).T
    _, voxel = np.unique(np.ravel_multi_index(box, box.max(axis=1) + 1), return_inverse=True)
    return Voxels(_means(position_m, voxel), _means(level_db, voxel))


def fit_map(parts: Sequence[Voxels], progress: Callable[[float], object]) -> Arrays:
    """Each tree is rasterised and dropped as soon as it is grown, since together they would take gigabytes."""
    from sklearn.tree import ExtraTreeRegressor

    position_m, level_db = voxels(*map(np.concatenate, zip(*parts, strict=True)))
    origin_m, extent_m = position_m[:, :2].min(axis=0), np.ptp(position_m[:, :2], axis=0)
    position_m[:, :2] -= origin_m
    heights_m = HEIGHTS_M[np.unique(np.abs(position_m[:, 2, None] - HEIGHTS_M).argmin(axis=1))]
    pixel_m = max(PIXEL_M, math.sqrt(extent_m.prod() * len(heights_m) * level_db.shape[1] / MAX_BYTES))
    axes_m = [np.arange(0, each + pixel_m, pixel_m) for each in extent_m]
    z_m, x_m, y_m = np.meshgrid(heights_m, *axes_m, indexing="ij")
    grid_m = np.column_stack([x_m.ravel(), y_m.ravel(), z_m.ravel()]).astype(np.float32)

    def grow(index: int) -> tuple[Float32Array, Int64Array]:
        """A tree's levels by leaf, and the leaf of each pixel."""
        rng = np.random.default_rng(index)
        # Each tree has axes of its own, so that the forest's cells are round, not square.
        angles = (np.arange(TREE_AXES) + index / TREES) * np.pi / TREE_AXES
        sample = np.sort(rng.permutation(len(position_m))[: math.ceil(TREE_SAMPLE * len(position_m))])
        # Splits are judged on a few mixtures of the cells, which is far quicker. Leaves then average all voxels.
        mixtures = level_db[sample] @ rng.standard_normal((level_db.shape[1], MIXTURES), np.float32)
        inputs = _projected(position_m, angles)
        tree = ExtraTreeRegressor(max_features=2, random_state=index).fit(inputs[sample], mixtures)
        return _means(level_db, tree.apply(inputs)), tree.apply(_projected(grid_m, angles))

    mean_db = np.zeros((len(grid_m), level_db.shape[1]), np.float32)
    with ThreadPoolExecutor(TREES_AT_ONCE) as threads:
        for done, (leaves_db, leaf) in enumerate(threads.map(grow, range(TREES)), start=1):
            mean_db += leaves_db.take(leaf, axis=0)
            progress(done / TREES)
    mean_db /= TREES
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


@register_jitable
def _levelled(height_m: Values) -> Any:
    """Near the ground, a reported height is mostly error."""
    return (height_m >= GROUND_BELOW_M) * np.maximum(height_m, HEIGHTS_M[1])


def _stored(share_db: Reals) -> Reals:
    stored: Reals = np.rint(np.clip(share_db * STEPS_PER_DB, 0, 255)).astype(np.uint8)
    return stored
