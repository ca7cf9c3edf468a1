"""Moves UEs along their routes, with limited acceleration."""

import math
from collections.abc import Collection, Iterator, Mapping
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from e2sim.ran.flights import FlownPlan, planned_routes
from e2sim.ran.layout import Area, deploy
from e2sim.ran.routes import BRAKING_SHARE, VEHICLES, GivenRoute, Leg, Traveller
from e2sim.scenario import MODES, Mode, Movement, Scenario, Ues
from ric_schemas.columns import Float64Array, Int64Array
from ric_schemas.kernels import in_place, inlined

ARRIVAL_M = 0.05
LONGEST_STEP_S = 0.1
"""A longer tick is taken in several steps, so that UEs overshoot no more at 1 s than at 100 ms."""

_COURSE = np.dtype(
    [(name, np.float64) for name in ("x", "y", "z", "cruise", "arrival", "from_x", "from_y", "from_z", "wait_s")]
)


class Mobility:
    """`position_m` and `velocity_m_s` have shape (3, ues). `mode` indexes `MODES`.

    The UEs in `given` follow those routes in place of their mode's. The others move as they would without them.
    """

    def __init__(self, scenario: Scenario, area: Area, seed: int, given: Mapping[int, GivenRoute] = {}) -> None:
        count = scenario.ues.count
        self.mode = _deal_modes(scenario.ues, seed)
        self.position_m = np.zeros((3, count))
        self.velocity_m_s = np.zeros((3, count))
        movements = [scenario.ues.movement(mode) for mode in MODES]
        limits = [_acceleration_m_s2(mode, each.speed_m_s[1]) for mode, each in zip(MODES, movements, strict=True)]
        self._acceleration = np.array(limits)[self.mode]
        self._height_m = np.array([each.height_m for each in movements])[self.mode]
        self._course = np.zeros(count, _COURSE)
        self._arrived = np.zeros(count, np.int64)
        self._routes: list[Iterator[Leg]] = []
        self._legs: list[Leg] = []
        self.flights: list[FlownPlan] = []
        """Of the UAVs whose plans are filed."""

        across = Random(f"railway {scenario.site_seed}").uniform(0.55, 0.8)
        given = {**planned_routes(scenario), **given}
        self.hotspot = _deal_hotspots(scenario.ues, self.mode, given, seed)
        """(ues,) indices into `ues.hotspots`. -1 is none."""
        discs = _hotspot_discs(scenario)
        progress_of_ues = []
        for ue, index in enumerate(self.mode.tolist()):
            movement = self._equip(ue, given[ue]) if ue in given else movements[index]
            mode = MODES[self.mode.item(ue)]
            rng = Random(f"route {seed} {ue}")
            disc = discs[self.hotspot[ue]] if discs and self.hotspot[ue] >= 0 else None
            stays = disc and scenario.ues.hotspots[self.hotspot[ue]].stay
            own_area = disc if disc and stays else area
            railway_radius_m = own_area.inner_m + across * own_area.width_m
            traveller = Traveller(movement, own_area, railway_radius_m, self._acceleration.item(ue), rng)
            route = given[ue].travelled() if ue in given else VEHICLES[mode].route(traveller)
            progress = 0.0 if ue in given else rng.random()
            if ue not in given and (stays or area.half_sides_m):
                route = _keeping_inside(route, traveller)
            if disc and not stays:
                route = _setting_off(disc.random_point(rng), route)
                progress = 0.0
            # A track overrides the route, so a plan for its UE would be false.
            if mode == "uav" and ue >= len(scenario.ues.tracks):
                flight = FlownPlan(ue, route, traveller, scenario, Random(f"flight {seed} {ue}"))
                route, progress = flight.fly(progress)
                self.flights += [flight] if flight.is_filed else []
            self._start(route, progress)
            progress_of_ues.append(progress)
        self._place(np.array(progress_of_ues))
        # With no UEs, so that the kernel is compiled now, and not at the first tick on the wall clock.
        _steer(
            self.position_m, self.velocity_m_s, self._course[:0], self._acceleration, self._height_m, 0.0, self._arrived
        )

    def advance(self, seconds: float) -> None:
        state = self.position_m, self.velocity_m_s, self._course, self._acceleration, self._height_m
        steps = math.ceil(seconds / LONGEST_STEP_S)
        for _ in range(steps):
            count = _steer(*state, seconds / steps, self._arrived)
            for ue in self._arrived[:count].tolist():
                self._take_next_leg(ue)

    def _equip(self, ue: int, route: GivenRoute) -> Movement:
        """A given route sets its UE's limits, whatever the scenario says of the mode."""
        mode = route.mode or MODES[self.mode[ue]]
        self.mode[ue] = MODES.index(mode)
        speed_m_s = max(leg.cruise_m_s for leg in route.legs)
        heights_m = [leg.z_m for leg in route.legs]
        movement = Movement(speed_m_s=(speed_m_s, speed_m_s), height_m=(min(heights_m), max(heights_m)))
        self._acceleration[ue] = _acceleration_m_s2(mode, speed_m_s)
        self._height_m[ue] = movement.height_m
        return movement

    def _start(self, route: Iterator[Leg], progress: float) -> None:
        """Give the next UE its first leg. One that is part of the way along that has no pause to wait out."""
        start = next(route)
        self._routes.append(route)
        self._legs.append(start._replace(pause_s=0) if progress and start.pause_s else start)
        self._take_next_leg(len(self._routes) - 1)

    def _place(self, progress: Float64Array) -> None:
        """Put each UE part of the way along its first leg, already at speed unless it has yet to set off."""
        course = self._course
        start_m = np.array([course["from_x"], course["from_y"], course["from_z"]])
        path_m = np.array([course["x"], course["y"], course["z"]]) - start_m
        length_m = np.array(list(map(math.hypot, *path_m.tolist())))
        limits = course["cruise"], course["arrival"], self._acceleration, (1 - progress) * length_m
        speed_m_s = np.array(list(map(_speed_limit, *(each.tolist() for each in limits))))
        self.position_m[:] = progress * path_m + start_m
        self.velocity_m_s[:] = np.where(course["wait_s"], 0, path_m * speed_m_s / (length_m + 1e-9))

    def _take_next_leg(self, ue: int) -> None:
        from_x, from_y, from_z, _, _, wait_s = self._legs[ue]
        x, y, z, cruise, arrival, _ = self._legs[ue] = next(self._routes[ue])
        self._course[ue] = x, y, z, cruise, arrival, from_x, from_y, from_z, wait_s


def _acceleration_m_s2(mode: Mode, top_speed_m_s: float) -> float:
    """It grows with the square of speeds above the default ones, so that a route keeps its shape at any speed."""
    faster = top_speed_m_s / Ues().movement(mode).speed_m_s[1]
    return VEHICLES[mode].acceleration_m_s2 * max(faster, 1) ** 2


def _deal_modes(ues: Ues, seed: int) -> Int64Array:
    """Modes in proportion to their shares, shuffled so that a UE's id says nothing about its mode."""
    shares = np.cumsum([ues.movement(mode).share for mode in ues.modes])
    slots = (np.arange(ues.count) + 0.5) / max(ues.count, 1) * shares[-1]
    modes = np.array([MODES.index(mode) for mode in ues.modes])[np.searchsorted(shares, slots)]
    return np.random.default_rng([seed, 0]).permutation(modes)


def _deal_hotspots(ues: Ues, mode: Int64Array, given: Collection[int], seed: int) -> Int64Array:
    """Each hotspot takes its share of the UEs that have no track or given route. Trains and UAVs are taken last."""
    hotspot = np.full(ues.count, -1)
    if not ues.hotspots:
        return hotspot
    free = np.setdiff1d(np.arange(len(ues.tracks), ues.count), list(given))
    shuffled = np.random.default_rng([seed, 0, 1]).permutation(free)
    goes_far = np.isin(mode[shuffled], [MODES.index("train"), MODES.index("uav")])
    in_turn = shuffled[goes_far.argsort(kind="stable")]
    ends = np.rint(np.cumsum([each.share for each in ues.hotspots]) * len(free)).astype(int)
    for index, members in enumerate(np.split(in_turn, ends)[:-1]):
        hotspot[members] = index
    return hotspot


def _hotspot_discs(scenario: Scenario) -> list[Area]:
    if not scenario.ues.hotspots:
        return []
    x_m, y_m = deploy(scenario).origin_m.tolist()
    return [Area(0, each.radius_m, centre_m=(each.x_m - x_m, each.y_m - y_m)) for each in scenario.ues.hotspots]


def _keeping_inside(route: Iterator[Leg], ue: Traveller) -> Iterator[Leg]:
    """Slow down near the edge of a hotspot or a radio map, so that no turn swings out of it."""
    for leg in route:
        turning_m_s = math.sqrt(ue.acceleration_m_s2 * max(ue.area.clearance_m(leg.x_m, leg.y_m), 0))
        yield leg._replace(arrival_m_s=min(leg.arrival_m_s, turning_m_s))


def _setting_off(start_m: tuple[float, float], route: Iterator[Leg]) -> Iterator[Leg]:
    """Go from `start_m` to where the route begins, and follow it."""
    first = next(route)
    yield first._replace(x_m=start_m[0], y_m=start_m[1], pause_s=0.0)
    yield first
    yield from route


@inlined
def _speed_limit(cruise: float, arrival: float, acceleration: float, distance_m: float) -> float:
    return min(cruise, math.sqrt(arrival * arrival + 2 * BRAKING_SHARE * acceleration * distance_m))


@in_place
def _steer(
    position: Float64Array,
    velocity: Float64Array,
    courses: NDArray[Any],
    acceleration: Float64Array,
    height_m: Float64Array,
    seconds: float,
    arrived: Int64Array,
) -> int:
    """Move every UE, list those that finished their leg in `arrived`, and return their number."""
    count = 0
    for ue in range(len(courses)):
        course = courses[ue]
        dx, dy, dz = course.x - position[0, ue], course.y - position[1, ue], course.z - position[2, ue]
        distance_m = math.sqrt(dx * dx + dy * dy + dz * dz)

        pace = 0.0
        if course.wait_s > 0:
            course.wait_s -= seconds
        else:
            pace = _speed_limit(course.cruise, course.arrival, acceleration[ue], distance_m) / (distance_m + 1e-9)
        ax, ay, az = dx * pace - velocity[0, ue], dy * pace - velocity[1, ue], dz * pace - velocity[2, ue]
        allowed = min(1.0, acceleration[ue] * seconds / math.sqrt(ax * ax + ay * ay + az * az + 1e-18))
        velocity[0, ue] += ax * allowed
        velocity[1, ue] += ay * allowed
        velocity[2, ue] += az * allowed
        for axis in range(3):
            position[axis, ue] += velocity[axis, ue] * seconds
        if not height_m[ue, 0] <= position[2, ue] <= height_m[ue, 1]:
            position[2, ue] = height_m[ue, 0] if position[2, ue] < height_m[ue, 0] else height_m[ue, 1]
            velocity[2, ue] = 0

        # Passing the end of a leg counts as reaching it, so that a fast UE never circles a waypoint.
        ahead = (
            (course.x - position[0, ue]) * (course.x - course.from_x)
            + (course.y - position[1, ue]) * (course.y - course.from_y)
            + (course.z - position[2, ue]) * (course.z - course.from_z)
        )
        if course.wait_s <= 0 and (ahead <= 0 or distance_m < ARRIVAL_M):
            arrived[count] = ue
            count += 1
    return count
