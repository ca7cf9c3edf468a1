"""How a cell divides its PRBs among UEs with full buffers, some of which have a quota."""

import numpy as np

from ric_schemas.columns import Float64Array, Int64Array
from ric_schemas.kernels import kernel

_HALVINGS = 52
"""As many as a float has bits."""


@kernel
def shares(cell: Int64Array, served: Int64Array, quotas: Float64Array) -> Float64Array:
    """(ues,) each UE's share of its cell: the same for all, as far as `quotas` (ues, least and most) allow.

    `cell` is negative for a UE that is not being served, and `served` counts the others by cell. Where the guarantees
    of a cell's UEs add up to more than the cell, they shrink in proportion.
    """
    cells = len(served)
    free, guaranteed = served.copy(), np.zeros(cells)
    limited, count = np.empty(len(cell), np.int64), 0
    for ue in range(len(cell)):
        if cell[ue] >= 0 and (quotas[ue, 0] > 0 or quotas[ue, 1] < 1):
            free[cell[ue]] -= 1
            guaranteed[cell[ue]] += quotas[ue, 0]
            limited[count] = ue
            count += 1

    # Water-filling: find, bit by bit, the highest common level at which the cell is not overbooked.
    level, booked, step = np.zeros(cells), np.zeros(cells), 1.0
    for _ in range(_HALVINGS):
        for each in range(cells):
            booked[each] = free[each] * (level[each] + step)
        for ue in limited[:count]:
            booked[cell[ue]] += min(max(level[cell[ue]] + step, quotas[ue, 0]), quotas[ue, 1])
        for each in range(cells):
            level[each] += step * (booked[each] <= 1)
        step /= 2

    share = np.zeros(len(cell))
    for ue in range(len(cell)):
        if cell[ue] >= 0:
            share[ue] = min(max(level[cell[ue]], quotas[ue, 0]), quotas[ue, 1]) / max(guaranteed[cell[ue]], 1.0)
    return share
