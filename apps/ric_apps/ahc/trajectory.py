"""The random forest that forecasts positions. It is kept as plain arrays, so a run needs no scikit-learn."""

import math

import numpy as np

from ric.sdk.preparation import Arrays
from ric_apps.ahc.motion import Motion
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.kernels import kernel

HORIZONS_S = np.array([0.1, 0.5, 1, 2, 4, 7, 10])
TREES, DEPTH, LEAF, SAMPLES = 10, 14, 8, 15_000


class TrajectoryForest:
    """It predicts how far a UE will be from where constant velocity takes it: ahead, to the left, and up."""

    def __init__(self, arrays: Arrays) -> None:
        self._trees = tuple(arrays[f"path_{name}"] for name in ("roots", "feature", "threshold", "children", "value"))

    def predict(self, motion: Motion, mode: Float64Array, times_s: Float64Array) -> Float64Array:
        """Positions (ues, times, 3). `mode` is (ues, modes)."""
        drift_m_s = _leaf_means(features(motion, mode), *self._trees)
        path_m = constant_velocity(motion, times_s)
        horizon = np.interp(times_s, HORIZONS_S, range(len(HORIZONS_S)), left=np.nan)
        _add_drift(path_m, drift_m_s.reshape(len(mode), -1, 3), horizon, _bearing(motion))
        return path_m


@kernel
def _leaf_means(
    inputs: Float64Array,
    roots: Int64Array,
    feature: Int64Array,
    threshold: Float64Array,
    children: Int64Array,
    value: Float32Array,
) -> Float64Array:
    means, node = np.zeros((len(inputs), value.shape[1])), np.empty(len(inputs), np.int64)
    for root in roots:
        # All rows go down a level together, so that their waits for memory overlap.
        for depth in range(DEPTH):
            for row in range(len(inputs)):
                at = node[row] if depth else root
                node[row] = children[at, int(inputs[row, feature[at]] > threshold[at])]
        for row in range(len(inputs)):
            for column in range(value.shape[1]):
                means[row, column] += value[node[row], column] * (1 / len(roots))
    return means


@kernel
def _add_drift(path_m: Float64Array, drift_m_s: Float64Array, horizon: Float64Array, bearing: Float64Array) -> None:
    """`horizon` is each time's fractional index among the horizons, or NaN before the first."""
    for ue in range(len(path_m)):
        cos, sin = math.cos(bearing[ue]), math.sin(bearing[ue])
        for time in range(len(horizon)):
            if math.isnan(horizon[time]):
                continue
            low = min(int(horizon[time]), len(HORIZONS_S) - 2)
            for index, weight in (low, low + 1 - horizon[time]), (low + 1, horizon[time] - low):
                drift, seconds = drift_m_s[ue, index], weight * HORIZONS_S[index]
                path_m[ue, time, 0] += seconds * (cos * drift[0] - sin * drift[1])
                path_m[ue, time, 1] += seconds * (sin * drift[0] + cos * drift[1])
                path_m[ue, time, 2] += seconds * drift[2]


def constant_velocity(motion: Motion, times_s: Float64Array) -> Float64Array:
    return motion.position_m[:, None] + motion.velocity_m_s[:, None] * times_s[:, None]


def features(motion: Motion, mode: Float64Array) -> Float64Array:
    """The position is given as the UE faces, too, which is how a line that bends around the site shows."""
    facing_m = _turned(motion.position_m[:, None], -_bearing(motion))[:, 0]
    return np.concatenate([motion.recent, motion.velocity_m_s[:, 2:], motion.position_m, facing_m[:, :2], mode], axis=1)


def targets(motion: Motion, future_m: Float64Array) -> Float64Array:
    """From positions (ues, horizons, 3). They are divided by their horizon, so that the far ones do not dominate."""
    drift_m = _turned(future_m - constant_velocity(motion, HORIZONS_S), -_bearing(motion))
    return np.reshape(drift_m / HORIZONS_S[:, None], (len(future_m), -1))


def fit_trajectories(inputs: Float64Array, outputs: Float64Array) -> Arrays:
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(
        TREES,
        max_depth=DEPTH,
        min_samples_leaf=LEAF,
        max_features=0.4,
        max_samples=min(SAMPLES, len(inputs)),
        random_state=0,
    )
    trees = [each.tree_ for each in forest.fit(inputs, outputs).estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    # A leaf is its own child, so every walk can take the same number of steps.
    children = [
        root + np.where(tree.children_left < 0, np.arange(tree.node_count), [tree.children_left, tree.children_right]).T
        for root, tree in zip(roots, trees, strict=True)
    ]
    return {
        "path_roots": roots,
        "path_feature": np.concatenate([tree.feature for tree in trees]).clip(0),
        "path_threshold": np.concatenate([tree.threshold for tree in trees]),
        "path_children": np.concatenate(children),
        "path_value": np.concatenate([tree.value[..., 0] for tree in trees], dtype=np.float32),
    }


def _bearing(motion: Motion) -> Float64Array:
    return np.arctan2(motion.velocity_m_s[:, 1], motion.velocity_m_s[:, 0])


def _turned(points_m: Float64Array, angle: Float64Array) -> Float64Array:
    """Points (ues, n, 3), turned anticlockwise by an angle for each UE."""
    turned_m = points_m.copy()
    flat = turned_m[..., :2].view(complex)
    flat *= np.exp(1j * angle)[:, None, None]
    return turned_m
