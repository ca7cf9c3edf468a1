"""The random forest that forecasts positions. It is kept as plain arrays, so a run needs no scikit-learn."""

import numpy as np

from ric.sdk.preparation import Arrays
from ric_apps.ahc.motion import Motion
from ric_schemas.columns import Float64Array

HORIZONS_S = np.array([0.1, 0.5, 1, 2, 4, 7, 10])
TREES, DEPTH, LEAF, SAMPLES = 10, 14, 8, 15_000


class TrajectoryForest:
    """It predicts how far a UE will be from where constant velocity takes it: ahead, to the left, and up."""

    def __init__(self, arrays: Arrays) -> None:
        self._roots, self._feature, self._threshold, self._children, self._value = (
            arrays[f"path_{name}"] for name in ("roots", "feature", "threshold", "children", "value")
        )

    def predict(self, motion: Motion, mode: Float64Array, times_s: Float64Array) -> Float64Array:
        """Positions (ues, times, 3). `mode` is (ues, modes)."""
        inputs, rows = features(motion, mode), np.arange(len(mode))[:, None]
        node = self._roots
        for _ in range(DEPTH):
            node = self._children[node, (inputs[rows, self._feature[node]] > self._threshold[node]).astype(int)]
        drift_m = self._value[node].mean(axis=1).reshape(len(mode), len(HORIZONS_S), 3) * HORIZONS_S[:, None]
        weights = [np.interp(times_s, HORIZONS_S, unit, left=0) for unit in np.eye(len(HORIZONS_S))]
        return constant_velocity(motion, times_s) + _turned(np.transpose(weights) @ drift_m, _bearing(motion))


def constant_velocity(motion: Motion, times_s: Float64Array) -> Float64Array:
    return motion.position_m[:, None] + motion.velocity_m_s[:, None] * times_s[:, None]


def features(motion: Motion, mode: Float64Array) -> Float64Array:
    """The position is given as the UE faces, too, which is how a line that bends around the site shows."""
    facing_m = _turned(motion.position_m[:, None], -_bearing(motion))[:, 0]
    columns = motion.recent, motion.velocity_m_s[:, 2], motion.position_m, facing_m[:, :2], mode
    return np.column_stack(columns)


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
    flat = (points_m[..., 0] + 1j * points_m[..., 1]) * np.exp(1j * angle)[:, None]
    return np.dstack([flat.real, flat.imag, points_m[..., 2]])
