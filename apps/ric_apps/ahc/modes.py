"""The k-NN classifier of mobility modes. One of its features is its own previous estimate, never the true mode."""

import numpy as np
from scipy.spatial import KDTree

from ric.sdk.preparation import Arrays
from ric_schemas.columns import Float64Array, Int64Array

MODES = ("pedestrian", "cyclist", "car", "bus", "train", "drone", "uav")
NEIGHBOURS = 9
EXAMPLES_PER_MODE = 900
SLACK = 4.0
"""`eps` of the approximate search. It saves half the time and costs no accuracy, as examples of a mode lie together."""
PREVIOUS_WEIGHT = 0.8
MEMORY = 0.7
"""The share of the previous estimate that is kept in the new one."""


class ModeClassifier:
    """An estimate (ues, modes) is shares of the neighbours' votes. Before the first window it is all 0."""

    def __init__(self, arrays: Arrays) -> None:
        self._tree, self._labels = KDTree(arrays["mode_examples"]), arrays["mode_labels"]

    def estimate(self, window: Float64Array, previous: Float64Array) -> Float64Array:
        # A model of version 1 was fitted without the last feature.
        window = window[:, : self._tree.m - len(MODES)]
        _, nearest = self._tree.query(_features(window, previous), range(1, min(NEIGHBOURS, self._tree.n) + 1), SLACK)
        votes: Float64Array = np.eye(len(MODES))[self._labels[nearest]].mean(axis=1)
        votes += MEMORY * (previous - votes) * previous.sum(axis=1, keepdims=True)
        return votes

    def follow(self, windows: Float64Array) -> Float64Array:
        """Estimates (periods + 1, ues, modes) for the windows (periods, ues, features), from before the first."""
        estimates = [np.zeros((windows.shape[1], len(MODES)))]
        for window in windows:
            estimates.append(self.estimate(window, estimates[-1]))
        return np.array(estimates)


def fit_modes(windows: Float64Array, mode: Int64Array, rng: np.random.Generator) -> Arrays:
    """The previous estimates that the examples hold come from a classifier that has not seen their UE."""
    previous = np.zeros((*windows.shape[:2], len(MODES)))
    halves = np.arange(len(mode)) % 2 == 0, np.arange(len(mode)) % 2 == 1
    for seen, unseen in halves, halves[::-1]:
        classifier = ModeClassifier(_examples(windows[:, seen], previous[:, seen], mode[seen], rng))
        previous[:, unseen] = classifier.follow(windows[:, unseen])[:-1]
    return _examples(windows, previous, mode, rng)


def _examples(windows: Float64Array, previous: Float64Array, mode: Int64Array, rng: np.random.Generator) -> Arrays:
    features, labels = np.concatenate(_features(windows, previous)), np.tile(mode, len(windows))
    chosen = np.concatenate(
        [rng.permutation(np.flatnonzero(labels == each))[:EXAMPLES_PER_MODE] for each in range(len(MODES))]
    )
    return {"mode_examples": features[chosen], "mode_labels": labels[chosen]}


def _features(window: Float64Array, previous: Float64Array) -> Float64Array:
    return np.concatenate([window, PREVIOUS_WEIGHT * previous], axis=-1)
