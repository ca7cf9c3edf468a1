"""`bench`: times riclab, and peers beside it in the same run. docs/performance.md gives the method."""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import process_time
from typing import NamedTuple

import numpy as np

from e2sim.ran.network import Network
from e2sim.ran.radio import ModelRadio
from e2sim.scenario import Scenario
from e2sim.scenario_files import load_scenario
from ric_schemas.errors import InputError, RunError
from ric_schemas.model import Model
from riclab.experiments import run


class Row(Model):
    work: str
    unit: str
    value: float
    yardstick: float | None = None
    ratio: float | None = None


class Benchmark(Model):
    rows: tuple[Row, ...]


class _Size(NamedTuple):
    scenario: str
    ues: int
    ticks: int
    peer_ticks: int


_SIZES = (_Size("urban-ring", 100, ticks=6000, peer_ticks=1500), _Size("hex-macro", 1000, ticks=1000, peer_ticks=100))


def bench(*, yardsticks: Path | None = None, peer_python: Path | None = None, repeats: int = 3) -> Benchmark:
    """`yardsticks` is a folder with `peer_simulator.py`, which is run by `peer_python` between our own timings."""
    rows = []
    for size in _SIZES:
        settings = {"ues.count": size.ues, "warmup_s": 0, "duration_s": size.ticks / 10}
        scenario = load_scenario(size.scenario, settings)
        cells = scenario.layout.cell_count
        run(scenario, "a3", settings={"duration_s": 1})

        rates: dict[str, list[float]] = {name: [] for name in _WORK}
        peer_rates = []
        for seed in range(repeats):
            for name, work in _WORK.items():
                started_s = process_time()
                work(scenario, seed)
                rates[name].append(size.ues * size.ticks / (process_time() - started_s))
            if yardsticks:
                arguments = "crrm", f"--cells={cells}", f"--ues={size.ues}", f"--steps={size.peer_ticks}"
                peer_rates.append(
                    _peer(peer_python, yardsticks / "peer_simulator.py", *arguments)["ue_steps_per_cpu_s"]
                )
        for name, values in rates.items():
            rows.append(_row(f"{name}, {cells} cells x {size.ues} UEs", "UE-steps per CPU s", values, peer_rates))
    return Benchmark(rows=tuple(rows))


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


def _row(work: str, unit: str, values: list[float], peer_values: list[float]) -> Row:
    if not peer_values:
        return Row(work=work, unit=unit, value=median(values))
    ratio = median(ours / theirs for ours, theirs in zip(values, peer_values, strict=True))
    return Row(work=work, unit=unit, value=median(values), yardstick=median(peer_values), ratio=ratio)


def _peer(python: Path | None, script: Path, *arguments: str) -> dict[str, float]:
    if not script.is_file():
        raise InputError(f"{script}: no such file")
    try:
        done = subprocess.run([python or sys.executable, script, *arguments], capture_output=True, text=True)
    except OSError as error:
        raise InputError(f"{python}: {error.strerror}") from None
    if done.returncode:
        raise RunError(f"{script} failed:\n{done.stderr.rstrip()}")
    figures: dict[str, float] = json.loads(done.stdout.splitlines()[-1])
    return figures
