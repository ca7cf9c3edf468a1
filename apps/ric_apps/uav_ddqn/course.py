"""Where a UAV is expected to be, from its last fix and the rest of its plan."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ric_schemas.columns import Float32Array, Float64Array
from ric_schemas.flights import FiledPlan, Flight, Vector

AHEAD_S = 45.0
SEARCHED_LEGS = 3
"""A plan starts at the last waypoint passed, so its UAV is on one of the first legs."""
_TURN_POINTS = 4


@dataclass(frozen=True)
class Course:
    time_s: Float64Array
    """Since the fix."""
    place_m: Float64Array
    """(points, 3)"""

    def at(self, time_s: Float64Array | float) -> Float32Array:
        """(times, 3), or (3,) for one time."""
        return np.array([np.interp(time_s, self.time_s, axis) for axis in self.place_m.T], np.float32).T


def leg_of(plan: FiledPlan, position_m: Vector, corridor_m: float) -> int | None:
    """The first leg that passes within `corridor_m`, or None if the UAV is off its plan."""
    points = [(each.x_m, each.y_m, each.z_m) for each in plan.waypoints[: SEARCHED_LEGS + 1]]
    for leg, (start, end) in enumerate(pairwise(points)):
        length_m, from_start_m, from_end_m = math.dist(start, end), *(math.dist(position_m, p) for p in (start, end))
        along_m = (length_m**2 + from_start_m**2 - from_end_m**2) / (2 * length_m + 1e-9)
        beside_m = math.sqrt(max(from_start_m**2 - along_m**2, 0))
        if (beside_m if 0 < along_m < length_m else min(from_start_m, from_end_m)) <= corridor_m:
            return leg
    return None


def expected_course(flight: Flight, leg: int) -> Course:
    """It heads for each waypoint in turn, changing velocity no faster than the aircraft can, and stays at the last."""
    assert flight.plan and flight.position_m
    place, velocity = np.array(flight.position_m), np.array(flight.velocity_m_s or (0.0, 0.0, 0.0))
    times, places = [-1.0, 0.0], [place - velocity, place]
    for waypoint in flight.plan.waypoints[leg + 1 :]:
        if times[-1] > AHEAD_S:
            break
        goal, speed = np.array([waypoint.x_m, waypoint.y_m, waypoint.z_m]), max(waypoint.speed_m_s, 0.01)
        change = _heading(places[-1], goal, speed) - velocity
        turn_s = math.hypot(*change) / (flight.plan.acceleration_m_s2 or math.inf)
        if 0.2 < turn_s < math.dist(places[-1], goal) / speed:
            for _ in range(_TURN_POINTS):
                places.append(places[-1] + (velocity + change / (2 * _TURN_POINTS)) * turn_s / _TURN_POINTS)
                times.append(times[-1] + turn_s / _TURN_POINTS)
                velocity = velocity + change / _TURN_POINTS
        velocity = _heading(places[-1], goal, speed)
        times.append(times[-1] + math.dist(places[-1], goal) / speed)
        places.append(goal)
    return Course(np.array(times), np.array(places))


def _heading(place: Float64Array, goal: Float64Array, speed_m_s: float) -> Float64Array:
    return (goal - place) * (speed_m_s / (math.dist(place, goal) + 1e-9))
