"""Where each kind of UE goes: one endless generator of legs per mobility mode."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from random import Random
from typing import NamedTuple

from e2sim.ran.layout import Area
from e2sim.scenario import Mode, Movement

BLOCK_M = 150.0
CORNER_SPEED_M_S = 4.0
TRACK_SEGMENT_M = 100.0
BRAKING_SHARE = 0.8
"""Of the acceleration limit, for braking and for curves. The rest is left for steering."""


class Leg(NamedTuple):
    """Go to a point, reach it at `arrival_m_s`, then stand still for `pause_s`."""

    x_m: float
    y_m: float
    z_m: float
    cruise_m_s: float
    arrival_m_s: float
    pause_s: float = 0.0


class GivenRoute(NamedTuple):
    """A route from outside the model, relative to the deployment's origin. The UE starts at the first leg's point."""

    legs: Sequence[Leg]
    mode: Mode | None = None
    """None keeps the mode that the scenario deals."""

    def travelled(self) -> Iterator[Leg]:
        """Yield the legs without end: after the last point, the UE stands there."""
        yield from self.legs[:-1]
        yield from repeat(self.legs[-1]._replace(arrival_m_s=0.0, pause_s=math.inf))


@dataclass(slots=True)
class Traveller:
    """All that one UE's route depends on. The first leg of a route only says where it starts."""

    movement: Movement
    area: Area
    railway_radius_m: float
    acceleration_m_s2: float
    rng: Random

    def speed_m_s(self) -> float:
        return self.rng.uniform(*self.movement.speed_m_s)

    def height_m(self) -> float:
        return self.rng.uniform(*self.movement.height_m)

    def roam(self, shortest_m: float, longest_m: float, turn_deg: float) -> Iterator[tuple[float, float]]:
        """Points of a random walk that turns harder, and steps shorter, when it meets the edge."""
        rng = self.rng
        x, y = self.area.random_point(rng)
        heading = rng.uniform(0, math.tau)
        while True:
            yield x, y
            for attempt in range(100):
                turned = heading + math.radians(turn_deg + 15 * attempt) * rng.uniform(-1, 1)
                step_m = rng.uniform(shortest_m, longest_m) * 0.95**attempt
                dx, dy = step_m * math.cos(turned), step_m * math.sin(turned)
                if self.area.contains_path(x, y, dx, dy):
                    x = x + dx
                    y = y + dy
                    heading = turned
                    break

    def streets(self, blocks: int, longest_run: int, turn_share: float) -> Iterator[tuple[float, float]]:
        """Junctions of a street grid that is fixed in space, using every `blocks`-th street."""
        rng = self.rng
        area = self.area
        step_m = blocks * min(BLOCK_M, area.width_m / 6)
        while True:
            x, y = (step_m * round(value / step_m) for value in area.random_point(rng))
            if area.contains_path(x, y, 0, 0):
                break
        dx, dy = rng.choice([(step_m, 0), (0, step_m), (-step_m, 0), (0, -step_m)])
        while True:
            yield x, y
            side = rng.choice((-1, 1))
            turns = [(-side * dy, side * dx), (side * dy, -side * dx)]
            ways = [*turns, (dx, dy)] if rng.random() < turn_share else [(dx, dy), *turns]
            dx, dy = next((way for way in ways if area.contains_path(x, y, *way)), (-dx, -dy))
            for _ in range(rng.randint(1, longest_run)):
                if area.contains_path(x, y, dx, dy):
                    x, y = x + dx, y + dy


def pedestrian(ue: Traveller) -> Iterator[Leg]:
    z_m = ue.height_m()
    for x, y in ue.roam(10, 50, turn_deg=90):
        speed = ue.speed_m_s()
        pauses = ue.rng.random() < 0.3
        yield Leg(x, y, z_m, speed, 0, ue.rng.uniform(2, 10)) if pauses else Leg(x, y, z_m, speed, speed)


def cyclist(ue: Traveller) -> Iterator[Leg]:
    z_m = ue.height_m()
    for x, y in ue.roam(40, 120, turn_deg=40):
        speed = ue.speed_m_s()
        yield Leg(x, y, z_m, speed, speed)


def car(ue: Traveller) -> Iterator[Leg]:
    z_m = ue.height_m()
    for x, y in ue.streets(blocks=1, longest_run=4, turn_share=0.8):
        red_light = ue.rng.random() < 0.3
        speed = ue.speed_m_s()
        yield Leg(x, y, z_m, speed, 0, ue.rng.uniform(3, 15)) if red_light else Leg(x, y, z_m, speed, CORNER_SPEED_M_S)


def bus(ue: Traveller) -> Iterator[Leg]:
    """Yield a bus's route, with a stop at every junction of the main streets."""
    z_m = ue.height_m()
    for x, y in ue.streets(blocks=2, longest_run=1, turn_share=0.3):
        yield Leg(x, y, z_m, ue.speed_m_s(), 0, ue.rng.uniform(5, 15))


def train(ue: Traveller) -> Iterator[Leg]:
    """Yield a train's route. All share one circle line, in either direction, and slow down if it is too tight."""
    radius_m = ue.railway_radius_m
    x_m, y_m = ue.area.centre_m
    z_m = ue.height_m()
    speed = min(ue.speed_m_s(), math.sqrt(BRAKING_SHARE * ue.acceleration_m_s2 * radius_m))
    angle = ue.rng.uniform(0, math.tau)
    step = ue.rng.choice((-1, 1)) * min(TRACK_SEGMENT_M / radius_m, 0.5)
    while True:
        yield Leg(x_m + radius_m * math.cos(angle), y_m + radius_m * math.sin(angle), z_m, speed, speed)
        angle += step


def drone(ue: Traveller) -> Iterator[Leg]:
    for x, y in ue.roam(20, 100, turn_deg=180):
        yield Leg(x, y, ue.height_m(), ue.speed_m_s(), 0, ue.rng.uniform(1, 6))


def uav(ue: Traveller) -> Iterator[Leg]:
    speed = ue.speed_m_s()
    for x, y in ue.roam(300, 800, turn_deg=75):
        yield Leg(x, y, ue.height_m(), speed, speed)


class Vehicle(NamedTuple):
    route: Callable[[Traveller], Iterator[Leg]]
    acceleration_m_s2: float
    """At the mode's default speeds."""


VEHICLES: dict[Mode, Vehicle] = {
    "pedestrian": Vehicle(pedestrian, 1.0),
    "cyclist": Vehicle(cyclist, 1.0),
    "car": Vehicle(car, 2.5),
    "bus": Vehicle(bus, 1.2),
    "train": Vehicle(train, 2.5),
    "drone": Vehicle(drone, 4.0),
    "uav": Vehicle(uav, 8.0),
}
