"""`bench`: times riclab, and yardsticks beside it in the same run. docs/performance.md gives the method."""

from pathlib import Path

from ric_schemas.model import Model
from riclab.benchmarks import messaging, simulation
from riclab.benchmarks.rows import Row, Yardsticks


class Benchmark(Model):
    rows: tuple[Row, ...]


def bench(*, yardsticks: Path | None = None, peer_python: Path | None = None, repeats: int = 3) -> Benchmark:
    """`yardsticks` is a folder of scripts, which `peer_python` runs between our own timings."""
    scripts = Yardsticks(yardsticks, peer_python)
    return Benchmark(rows=(*simulation.measure(scripts, repeats), *messaging.measure(scripts, repeats)))
