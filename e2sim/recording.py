"""Radio levels from the field, in the form that the simulator plays back."""

from dataclasses import dataclass

import numpy as np

from ric_schemas.columns import Float32Array, Float64Array, Int64Array

START_MS = 1
"""When a run plays the first instant: just after apps have subscribed, at 0."""


@dataclass(frozen=True)
class Track:
    """Where UEs were: one row per fix, sorted by time, with at most one per time and UE."""

    ms: Int64Array
    """On the same clock as the levels. A fix from before the first level is negative."""
    ue: Int64Array
    position_m: Float64Array
    """(fixes, 3) east, north and up, in local metres. The height is NaN if nobody gave one."""

    def of(self, ue: int) -> tuple[Int64Array, Float64Array]:
        """One UE's times and positions."""
        return self.ms[self.ue == ue], self.position_m[self.ue == ue]


@dataclass(frozen=True)
class Recording:
    """The levels that UEs measured, and the cells that the real network served them from.

    Times count from the first level. Cells and UEs are indices: into `cell_ids`, and from 0 to `ues - 1`.
    """

    name: str
    ues: int
    cell_ids: Int64Array
    """(cells,) distinct NR cell identities."""
    cell_pcis: Int64Array
    """(cells,)"""

    # One row per measured level, sorted by time, with at most one per time, UE and cell.
    level_ms: Int64Array
    level_ue: Int64Array
    level_cell: Int64Array
    level_rsrp_dbm: Float32Array

    # One row per serving sample, in the recorded order. Several may share a time.
    serving_ms: Int64Array
    serving_ue: Int64Array
    serving_key: Int64Array
    """Tells the network's own cells apart. A change of key is a recorded handover."""
    serving_rsrp_dbm: Float32Array
    """NaN where the sample has no RSRP."""

    notes: tuple[str, ...] = ()
    """What the reader skipped or assumed, one sentence each, for the user."""
    track: Track | None = None
    has_rsrp: bool = True
    """False if the levels only stand in for RSRP, so that no mean of them may be reported as one."""

    @property
    def span_ms(self) -> int:
        """From the first instant to the end of the last, which lasts as long as the typical one."""
        instants = np.unique(self.level_ms)
        return int(instants[-1] + (np.median(np.diff(instants)) if len(instants) > 1 else 1000))

    @property
    def end_ms(self) -> int:
        return START_MS + self.span_ms
