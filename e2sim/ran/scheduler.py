"""The scheduler: how each cell divides its PRBs among its slices, and among the UEs that have data waiting."""

from collections.abc import Mapping, Sequence

import numpy as np

from e2sim.ran.state import NONE, PREPARING, Records, record_type
from ric_schemas.columns import Float64Array, Int64Array
from ric_schemas.kernels import in_place, kernel
from ric_schemas.slices import Quota

CLAIM = record_type("slice settled", "weight least most share")
"""What a UE or a slice asks of its cell, and the share that it gets."""
SLICE_QUOTA = record_type("", "least most dedicated")
_ROUNDING = 1e-12


class Scheduler:
    """Holds the quotas, as shares from 0 to 1. With full buffers and no slices, it also applies them."""

    def __init__(self, ues: int, cells: int, slice_quotas: Sequence[Quota] = ()) -> None:
        self._ues = ues
        self.ue_quotas = np.empty((0, 2))
        """The least and the most of its cell that each UE gets. It has no rows until a quota is set."""
        self.slice_quotas = np.zeros((cells, len(slice_quotas) + 1), SLICE_QUOTA)
        """(cells, slices) where the last column is for the UEs in no slice."""
        for cell in range(cells):
            self.set_slice_quotas(cell, dict(enumerate((*slice_quotas, Quota()))))

    def set_quota(self, ue_id: Int64Array | int, least: Float64Array | float, most: Float64Array | float) -> None:
        """From now on, each UE gets between these shares of whichever cell serves it."""
        if not len(self.ue_quotas):
            self.ue_quotas = np.tile([0.0, 1.0], (self._ues, 1))
        self.ue_quotas[ue_id, 0] = least
        self.ue_quotas[ue_id, 1] = most

    def set_slice_quotas(self, cell_index: int, quotas: Mapping[int, Quota]) -> bool:
        """Set a cell's quotas, by the slices' indices, unless its guarantees would add up to more than the cell."""
        wanted = self.slice_quotas[cell_index].tolist()
        for index, quota in quotas.items():
            wanted[index] = quota.min_pct / 100, quota.max_pct / 100, quota.dedicated_pct / 100
        if sum(least for least, _, _ in wanted) > 1 + _ROUNDING:
            return False
        self.slice_quotas[cell_index] = wanted
        return True

    def allocate(self, ues: Records, cell_counters: Records, span_ms: int) -> None:
        """Round robin among full buffers: set each UE's `granted_ms`, and add to each cell's `busy_ms`."""
        if len(self.ue_quotas):
            _share_by_quotas(ues, cell_counters, self.ue_quotas, span_ms)
        else:
            _share_equally(ues, cell_counters, span_ms, np.zeros(len(cell_counters), np.int64))

    def compile(self, ues: Records, cell_counters: Records) -> None:
        """Load the kernel that the first quota would need."""
        _share_by_quotas(ues[:0], cell_counters, self.ue_quotas, 0)


@in_place
def _share_equally(ues: Records, cell_counters: Records, span_ms: int, active: Int64Array) -> None:
    """`active` (cells,) starts at 0, and counts the UEs that each cell serves."""
    for ue in ues:
        active[ue.serving] += ue.state <= PREPARING
    for ue in ues:
        ue.granted_ms = span_ms / active[ue.serving] if ue.state <= PREPARING else 0.0
    for cell in range(len(active)):
        cell_counters[cell].busy_ms += (active[cell] > 0) * span_ms


@kernel
def _share_by_quotas(ues: Records, cell_counters: Records, quotas: Float64Array, span_ms: int) -> None:
    """Quotas may leave a cell partly idle."""
    cell_of = np.empty(len(ues), np.int64)
    for index in range(len(ues)):
        cell_of[index] = ues[index].serving if ues[index].state <= PREPARING else NONE
    share = shares(cell_of, len(cell_counters), quotas)
    for index in range(len(ues)):
        ue = ues[index]
        ue.granted_ms = span_ms * share[index]
        cell_counters[ue.serving].busy_ms += ue.granted_ms


@kernel
def shares(cell: Int64Array, cells: int, quotas: Float64Array) -> Float64Array:
    """(ues,) each UE's share of its cell: the same for all, as far as `quotas` (ues, least and most) allow.

    `cell` is negative for a UE that is not being served.
    """
    order, starts = sort_into_groups(cell, cells)
    claims = np.empty(len(order), CLAIM)
    for row in range(len(order)):
        claims[row].weight = 1.0
        claims[row].least = quotas[order[row], 0]
        claims[row].most = quotas[order[row], 1]
    for each in range(cells):
        fill(claims[starts[each] : starts[each + 1]], 1.0)
    share = np.zeros(len(cell))
    for row in range(len(order)):
        share[order[row]] = claims[row].share
    return share


@kernel
def sort_into_groups(group: Int64Array, groups: int) -> tuple[Int64Array, Int64Array]:
    """The indices of `group` in order of their values, leaving out negative ones, and where each value starts."""
    starts = np.zeros(groups + 1, np.int64)
    for each in group:
        starts[each + 1] += each >= 0
    for each in range(groups):
        starts[each + 1] += starts[each]
    order = np.empty(starts[groups], np.int64)
    placed = np.zeros(groups, np.int64)
    for index in range(len(group)):
        if group[index] >= 0:
            order[starts[group[index]] + placed[group[index]]] = index
            placed[group[index]] += 1
    return order, starts


@kernel
def divide_cell(claims: Records, quotas: Records, slice_claims: Records) -> None:
    """Set the share of each of a cell's UEs, whose `claims` are in order of slice. `slice_claims` is working space.

    A slice weighs as much as its UEs together, so slices without quotas make no difference.
    """
    for slice_claim in slice_claims:
        slice_claim.weight = slice_claim.least = slice_claim.most = 0.0
    for claim in claims:
        slice_claim = slice_claims[claim.slice]
        slice_claim.weight += claim.weight
        slice_claim.least += claim.least
        slice_claim.most += claim.most
    unpromised = 1.0
    wanted_by_ues = 0.0
    for index in range(len(quotas)):
        slice_claim = slice_claims[index]
        # A slice keeps its dedicated PRBs even if it cannot use them. The rest of its guarantee is lent.
        slice_claim.most = max(min(slice_claim.most, quotas[index].most), quotas[index].dedicated)
        slice_claim.share = min(quotas[index].least, slice_claim.most)
        slice_claim.least = max(min(slice_claim.least, slice_claim.most) - slice_claim.share, 0.0)
        unpromised -= slice_claim.share
        wanted_by_ues += slice_claim.least
    # What a slice's UEs are guaranteed beyond its own minimum never comes out of another slice's.
    granted = min(max(unpromised, 0.0) / wanted_by_ues, 1.0) if wanted_by_ues > 0 else 0.0
    for slice_claim in slice_claims:
        slice_claim.least = slice_claim.share + granted * slice_claim.least
    fill(slice_claims, 1.0)

    first = 0
    for row in range(len(claims)):
        if row + 1 == len(claims) or claims[row + 1].slice != claims[row].slice:
            fill(claims[first : row + 1], slice_claims[claims[row].slice].share)
            first = row + 1


@kernel
def fill(claims: Records, total: float) -> None:
    """Water-filling: divide `total` in proportion to the weights, as far as each claim's least and most allow.

    Guarantees that add up to more than `total` shrink in proportion.
    """
    guaranteed = 0.0
    for claim in claims:
        guaranteed += claim.least
        claim.settled = False
    if guaranteed > total:
        for claim in claims:
            claim.share = claim.least * total / guaranteed
        return

    while True:
        weight = 0.0
        for claim in claims:
            weight += 0.0 if claim.settled else claim.weight
        level = max(total, 0.0) / weight if weight > 0 else 0.0
        overbooked = 0.0
        for claim in claims:
            if not claim.settled:
                claim.share = min(max(level * claim.weight, claim.least), claim.most)
                overbooked += claim.share - level * claim.weight
        if not abs(overbooked) > _ROUNDING:
            return
        # If the level must fall, the claims that are at their least stay there. If it must rise, those at their most.
        for claim in claims:
            if not claim.settled and (claim.share - level * claim.weight) * overbooked > 0:
                claim.settled = True
                total -= claim.share
