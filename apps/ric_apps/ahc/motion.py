"""Each UE's recent movement, as speed, acceleration, jerk and bearing rate over a window of O1 samples."""

import math
from typing import NamedTuple

import numpy as np

from ric_schemas.columns import Float64Array, Int64Array
from ric_schemas.kernels import kernel
from ric_schemas.o1 import O1Data

WINDOW_S = 10
BLOCK_S = 0.5
"""Velocities are averaged over blocks, since differences of single samples would be all noise."""
MOVING_M_S = 0.7
"""Below this a bearing is noise."""
HEIGHT_ERROR_M = 12
"""Below this a height is noise."""


class Motion(NamedTuple):
    """At the end of a period. Shapes are (ues, ...)."""

    position_m: Float64Array
    velocity_m_s: Float64Array
    recent: Float64Array
    """Speed, acceleration and bearing rate."""
    window: Float64Array
    """What the classifier sees of the window, and then the height, on scales that suit a Euclidean distance."""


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
        samples = np.where(np.isfinite(data.history.velocity_m_s), data.history.velocity_m_s, 0)
        half = len(samples) // 2
        earlier = [] if self.restarted else [self._blocks]
        halves = _mean(samples[: max(half, 1)])[None], _mean(samples[half:])[None]
        self._blocks = np.concatenate([*earlier, *halves])[-round(WINDOW_S / BLOCK_S) :]
        recent, window = _describe(self._blocks)
        position_m = data.history.position_m[-1]
        window = np.column_stack([window, np.fmax(position_m[:, 2] - HEIGHT_ERROR_M, 0)])
        return Motion(position_m, _mean(samples[-3:]), recent, np.log1p(window))


def _mean(samples: Float64Array) -> Float64Array:
    mean: Float64Array = np.add.reduce(samples) / len(samples)
    return mean


@kernel
def _describe(velocity: Float64Array) -> tuple[Float64Array, Float64Array]:
    """`recent`, and the movement in `window` before its logarithm, from the velocities (blocks, ues, 3)."""
    blocks, ues, _ = velocity.shape
    recent, window = np.zeros((ues, 3)), np.empty((ues, 10))
    for ue in range(ues):
        x, y, climb = velocity[0, ue, 0], velocity[0, ue, 1], velocity[0, ue, 2]
        speed = speeds = fastest = slowest = math.sqrt(x * x + y * y)
        ax = ay = accelerations = hardest = jerkiest = turning = turned = 0.0
        for block in range(1, blocks):
            last_x, last_y, last_speed, last_ax, last_ay = x, y, speed, ax, ay
            x, y, climb = velocity[block, ue, 0], velocity[block, ue, 1], climb + velocity[block, ue, 2]
            speed, ax, ay = math.sqrt(x * x + y * y), (x - last_x) / BLOCK_S, (y - last_y) / BLOCK_S
            speeds, fastest, slowest = speeds + speed, max(fastest, speed), min(slowest, speed)
            acceleration = math.sqrt(ax * ax + ay * ay)
            accelerations, hardest = accelerations + acceleration, max(hardest, acceleration)
            if block > 1:
                jerkiest = max(jerkiest, math.sqrt((ax - last_ax) ** 2 + (ay - last_ay) ** 2) / BLOCK_S)
            if min(speed, last_speed) > MOVING_M_S:
                bearing_rate = math.atan2(y * last_x - x * last_y, x * last_x + y * last_y) / BLOCK_S
                turning, turned = turning + abs(bearing_rate), turned + bearing_rate
                recent[ue, 2] += bearing_rate / min(blocks - 1, 4) if block >= blocks - 4 else 0
            recent[ue, 0], recent[ue, 1] = speed, (speed - last_speed) / BLOCK_S

        out, steps = window[ue], blocks - 1
        out[0], out[1], out[2], out[3] = speed, speeds / blocks, fastest**2, slowest / 2
        out[4], out[5], out[6], out[7] = 8 * abs(climb) / blocks, 3 * accelerations / steps, hardest**3, jerkiest
        out[8], out[9] = 10 * turning / steps, 60 * abs(turned) / steps
    return recent, window
