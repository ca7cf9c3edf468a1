"""Times the simulator alone, and the whole in-process loop, on one thread."""

from collections.abc import Callable, Iterator
from time import process_time
from typing import NamedTuple

import numpy as np

from e2sim.ran.network import Network
from e2sim.ran.radio import ModelRadio
from e2sim.scenario import Scenario
from e2sim.scenario_files import load_scenario
from riclab.benchmarks.rows import Row, Yardsticks
from riclab.experiments import run


class _Size(NamedTuple):
    scenario: str
    ues: int
    ticks: int
    peer_ticks: int


_SIZES = (_Size("urban-ring", 100, ticks=6000, peer_ticks=1500), _Size("hex-macro", 1000, ticks=1000, peer_ticks=100))


def measure(yardsticks: Yardsticks, repeats: int) -> Iterator[Row]:
    for size in _SIZES:
        scenario = load_scenario(size.scenario, {"ues.count": size.ues, "warmup_s": 0, "duration_s": size.ticks / 10})
        cells = scenario.layout.cell_count
        run(scenario, "a3", settings={"duration_s": 1})

        rates: dict[str, list[float]] = {name: [] for name in _WORK}
        peers = []
        for seed in range(repeats):
            for name, work in _WORK.items():
                started_s = process_time()
                work(scenario, seed)
                rates[name].append(size.ues * size.ticks / (process_time() - started_s))
            arguments = f"--cells={cells}", f"--ues={size.ues}", f"--steps={size.peer_ticks}"
            peers.append(yardsticks.run("peer_simulator.py", "crrm", *arguments))
        for name, values in rates.items():
            work_name = f"{name}, {cells} cells x {size.ues} UEs"
            yield Row.of(work_name, "UE-steps per CPU s", values, peers, "ue_steps_per_cpu_s")


def _simulate(scenario: Scenario, seed: int) -> None:
    """All that a tick asks of the RAN, each node's measurement report included."""
    network = Network(scenario, ModelRadio(scenario, seed))
    gnbs = np.unique(network.cells.gnb).tolist()
    while not network.ended:
        network.tick()
        network.events.clear()
        for gnb in gnbs:
            network.measure(network.ues_of(gnb, connected=True), 8)


_WORK: dict[str, Callable[[Scenario, int], object]] = {
    "Simulator alone": _simulate,
    "Whole loop with a3": lambda scenario, seed: run(scenario, "a3", seed=seed),
}
