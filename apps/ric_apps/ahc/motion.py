"""Each UE's recent movement, as speed, acceleration, jerk and bearing rate over a window of O1 samples."""

from typing import NamedTuple

import numpy as np

from ric_schemas.columns import Float64Array, Int64Array
from ric_schemas.o1 import O1Data

WINDOW_S = 10
BLOCK_S = 0.5
"""Velocities are averaged over blocks, since differences of single samples would be all noise."""
MOVING_M_S = 0.7
"""Below this a bearing is noise."""


class Motion(NamedTuple):
    """At the end of a period. Shapes are (ues, ...)."""

    position_m: Float64Array
    velocity_m_s: Float64Array
    recent: Float64Array
    """Speed, acceleration and bearing rate."""
    window: Float64Array
    """What the classifier sees of the window, on scales that suit a Euclidean distance."""


class Tracker:
    """Give it every period in turn. After a gap, or with other UEs, its window starts again."""

    def __init__(self) -> None:
        self.restarted = True
        self._ue_id: Int64Array = np.empty(0, np.int64)
        self._end_ms = -1
        self._blocks = np.empty((0, 0, 3))

    def update(self, data: O1Data) -> Motion:
        self.restarted = data.start_ms != self._end_ms or not np.array_equal(data.ue_id, self._ue_id)
        self._ue_id, self._end_ms = data.ue_id, data.end_ms
        samples = np.nan_to_num(data.history.velocity_m_s)
        half = len(samples) // 2
        blocks = np.stack([samples[: max(half, 1)].mean(axis=0), samples[half:].mean(axis=0)])
        blocks = blocks if self.restarted else np.concatenate([self._blocks, blocks])
        self._blocks = blocks = blocks[-round(WINDOW_S / BLOCK_S) :]

        flat = blocks[..., 0] + 1j * blocks[..., 1]
        speed = np.abs(flat)
        change = np.diff(flat, axis=0) / BLOCK_S
        acceleration, jerk = np.abs(change), np.abs(np.diff(change, axis=0, prepend=change[:1])) / BLOCK_S
        moving = np.minimum(speed[1:], speed[:-1]) > MOVING_M_S
        bearing_rate = moving * np.angle(flat[1:] * flat[:-1].conj()) / BLOCK_S

        window = [
            *(speed[-1], speed.mean(axis=0), speed.max(axis=0) ** 2, speed.min(axis=0) / 2),
            8 * np.abs(blocks[..., 2].mean(axis=0)),
            *(3 * acceleration.mean(axis=0), acceleration.max(axis=0) ** 3, jerk.max(axis=0)),
            *(10 * np.abs(bearing_rate).mean(axis=0), 60 * np.abs(bearing_rate.mean(axis=0))),
        ]
        recent = [speed[-1], (speed[-1] - speed[-2]) / BLOCK_S, bearing_rate[-4:].mean(axis=0)]
        return Motion(
            data.history.position_m[-1],
            samples[-3:].mean(axis=0),
            np.column_stack(recent),
            np.log1p(np.column_stack(window)),
        )
