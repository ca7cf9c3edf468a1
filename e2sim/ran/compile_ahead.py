"""A program that compiles the kernels which a run needs last, and ends. A run that starts beside it finds them on disk.

The run compiles the radio's kernels meanwhile. It never waits for this program, but compiles what is missing itself.
"""

import gc

import numpy as np

from e2sim.ran.compiled import start_numba
from e2sim.ran.layout import Cells
from e2sim.ran.network import Network
from e2sim.ran.radio import RadioSource
from e2sim.scenario import Scenario


class _OneLink(RadioSource):
    """One cell and one UE, whose arrays have the types of any other network's."""

    is_continuous = True
    mode = None
    scored_from_ms = 0
    end_ms = 1

    def __init__(self) -> None:
        one = np.ones(1, np.int64)
        self.cells = Cells(id=one, pci=one, gnb=one)
        self.rsrp_dbm = self.measured_dbm = self.serving_dbm = np.zeros((1, 1), np.float32)

    def measure(self, now_ms: int) -> int:
        return self.end_ms


if __name__ == "__main__":
    gc.disable()
    start_numba()
    Network(Scenario(), _OneLink()).compile_procedures()
