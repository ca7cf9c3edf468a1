"""Each UE's connection as a state machine: admission, handover, failure and re-establishment.

Failures follow the evaluation rule of TR 36.839 clause 5, and their classes TS 38.300 clause 15.5.2.2.2.

    CONNECTED -> PREPARING -> EXECUTING -> CONNECTED        any failure -> REESTABLISHING -> CONNECTED

A conditional handover goes from CONNECTED straight to EXECUTING. `candidates` is empty in a run that has none.
"""

import math
from typing import Any

import numpy as np

from e2sim.ran.interference import rate_kbps, sinr_in
from e2sim.ran.state import CONNECTED, EXECUTING, NEVER, NONE, PREPARING, REESTABLISHING, Records
from ric_schemas.columns import Float32Array, Float64Array, Int64Array
from ric_schemas.kernels import in_place, inlined
from ric_schemas.rc import EventCause, MobilityEvent

ADMITTED, UNKNOWN_UE, UNKNOWN_CELL, BUSY, ALREADY_SERVING, CELL_FULL, CELL_ASLEEP = range(7)
# Numba compiles a callee once for each plain integer constant that it is given, but only once for NumPy's.
_COMPLETED, _FAILED, _LINK_FAILURE, _REESTABLISHED = (np.int64(event) for event in MobilityEvent)
_NO_TARGET = np.int64(NONE)
_ORDINARY = np.int64(EventCause.ORDINARY_HANDOVER)
_CONDITIONAL = np.int64(EventCause.CONDITIONAL_HANDOVER)
_COMMAND_LOST = np.int64(EventCause.COMMAND_LOST)
_T310_EXPIRED = np.int64(EventCause.T310_EXPIRED)

PING_PONG_MS = 1000
RECENT_HANDOVER_MS = 2000
"""A failure at most this long plus T310 after a handover is blamed on it."""
EVENTS_PER_UE = 2
"""The most that one transition logs: a link failure, and the handover that it ends."""


def select(ues: Records, cell_gnb: Int64Array, gnb: int, connected: bool) -> Int64Array:
    """The indices of a gNB's UEs, or only of those in state CONNECTED."""
    chosen = np.empty(len(ues), np.int64)
    return chosen[: _select(ues, cell_gnb, gnb, connected, chosen)]


@in_place
def _select(ues: Records, cell_gnb: Int64Array, gnb: int, connected: bool, chosen: Int64Array) -> int:
    count = 0
    for index in range(len(ues)):
        chosen[count] = index
        count += cell_gnb[ues[index].serving] == gnb and (ues[index].state == CONNECTED or not connected)
    return count


@in_place
def admit(
    ues: Records,
    candidates: Records,
    cell_gnb: Int64Array,
    occupancy: Int64Array,
    all_rules: Records,
    now_ms: int,
    gnb: int,
    indices: Int64Array,
    targets: Int64Array,
    verdicts: Int64Array,
) -> int:
    """Start the handovers that `gnb` can make, in row order. Fill `verdicts` and return how many were refused.

    `occupancy` is what `count_places` gives.
    """
    rules = all_rules[0]
    refused = 0
    for row in range(len(indices)):
        index = indices[row]
        target = targets[row]
        if not 0 <= index < len(ues) or cell_gnb[ues[index].serving] != gnb:
            verdicts[row] = UNKNOWN_UE
        elif target == NONE:
            verdicts[row] = UNKNOWN_CELL
        elif ues[index].state != CONNECTED:
            verdicts[row] = BUSY
        elif ues[index].serving == target:
            verdicts[row] = ALREADY_SERVING
        elif occupancy[target] >= rules.max_ues and not _holds_place(candidates, index, target):
            verdicts[row] = CELL_FULL
        else:
            verdicts[row] = ADMITTED
            occupancy[target] += not _holds_place(candidates, index, target)
            ue = ues[index]
            ue.state = PREPARING
            ue.target = target
            ue.due_ms = now_ms + rules.preparation_ms
        refused += verdicts[row] != ADMITTED
    return refused


@in_place
def next_transition_ms(ues: Records) -> int:
    """When the next UE changes state, unless a measurement or a control comes first."""
    next_ms = NEVER
    for ue in ues:
        next_ms = min(next_ms, min(ue.due_ms, ue.t310_ms))
    return next_ms


@in_place
def make_transitions(
    ues: Records,
    candidates: Records,
    counters: Records,
    cell_counters: Records,
    cell_gnb: Int64Array,
    rsrp_dbm: Float32Array,
    total_mw: Float64Array,
    links: Records,
    all_rules: Records,
    now_ms: int,
    events: Int64Array,
    occupancy: Int64Array,
) -> int:
    """Move on each UE whose time has come. Fill the first columns of `events`, and return their number.

    `occupancy` (cells,) is working space.
    """
    rules = all_rules[0]
    is_counted = False
    logged: Any = np.int64(0)
    for index in range(len(ues)):
        ue = ues[index]
        if min(ue.due_ms, ue.t310_ms) > now_ms:
            continue
        count = counters[index]
        source = ue.serving
        target = ue.target
        inter_gnb = target != NONE and cell_gnb[source] != cell_gnb[target]

        if ue.state == REESTABLISHING:
            arrival = target
            if not ue.conditional:
                if not is_counted:
                    _count_places(ues, candidates, occupancy)
                    is_counted = True
                arrival = _strongest_with_room(occupancy, rsrp_dbm, index, links, rules.max_ues)
                if links[arrival].closed:
                    # No cell at all is open, so the UE keeps searching.
                    ue.due_ms = now_ms + rules.tick_ms
                    continue
                occupancy[arrival] += 1
            failure_class = _classify_failure(ue, count, cell_counters, arrival)
            _join(ue, arrival, index, rsrp_dbm, total_mw, links)
            logged = _log(events, logged, now_ms, index, _REESTABLISHED, source, arrival, failure_class)

        elif ue.state == PREPARING and ue.t310_ms == NEVER:
            ue.state = EXECUTING
            ue.due_ms = now_ms + rules.interruption_ms
            cell_counters[source].inter_requests += inter_gnb
            cell_counters[source].intra_requests += not inter_gnb

        elif ue.state == EXECUTING and not sinr_in(target, index, rsrp_dbm, total_mw, links) < rules.qout:
            _count_handover(ue, count, now_ms)
            _count_success(cell_counters[source], ue.conditional, inter_gnb)
            cell_counters[target].incoming_handovers += 1
            cause = _CONDITIONAL if ue.conditional else _ORDINARY
            _release_candidates(candidates, index)
            _join(ue, target, index, rsrp_dbm, total_mw, links)
            logged = _log(events, logged, now_ms, index, _COMPLETED, source, target, cause)

        else:
            # T310 expired, or was running when the command came, or the target was too weak to join.
            if ue.t310_ms <= now_ms:
                count.radio_link_failures += 1
                logged = _log(events, logged, now_ms, index, _LINK_FAILURE, source, _NO_TARGET, _T310_EXPIRED)
            if ue.state != CONNECTED:
                count.handover_failures += 1
                logged = _log(events, logged, now_ms, index, _FAILED, source, target, _failure_cause(ue, now_ms))
            undelivered = _undelivered_candidate(candidates, index)
            if ue.state == CONNECTED and undelivered != NONE:
                count.handover_failures += 1
                logged = _log(events, logged, now_ms, index, _FAILED, source, undelivered, _COMMAND_LOST)
            if ue.state == PREPARING:
                # The command never reached the UE, which is still a request without a success.
                cell_counters[source].inter_requests += inter_gnb
                cell_counters[source].intra_requests += not inter_gnb
            _lose_link(ue, now_ms, rules)
            if len(candidates):
                _count_places(ues, candidates, occupancy)
                is_counted = True
                selected = _select_candidate(candidates, index, occupancy, rsrp_dbm, total_mw, links, rules)
                _release_candidates(candidates, index)
                if selected != NONE:
                    # The cell is prepared for the UE, which so need not re-establish in full.
                    ue.conditional = True
                    ue.target = selected
                    ue.due_ms = now_ms + rules.recovery_ms
                    occupancy[selected] += 1
    return logged  # type: ignore[no-any-return]


@inlined
def set_link(ue: Any, index: int, rsrp_dbm: Float32Array, total_mw: Float64Array, links: Records) -> None:
    ue.rsrp_dbm = rsrp_dbm[ue.serving, index]
    ue.sinr = sinr_in(ue.serving, index, rsrp_dbm, total_mw, links)
    ue.rate_kbps = rate_kbps(ue.sinr, links[ue.serving])


@inlined
def _join(ue: Any, cell: int, index: int, rsrp_dbm: Float32Array, total_mw: Float64Array, links: Records) -> None:
    ue.state = CONNECTED
    ue.serving = cell
    ue.target = NONE
    ue.conditional = False
    ue.due_ms = NEVER
    ue.samples = 0
    set_link(ue, index, rsrp_dbm, total_mw, links)


@inlined
def _count_handover(ue: Any, count: Any, now_ms: int) -> None:
    count.handovers += 1
    count.ping_pongs += ue.target == ue.last_source and now_ms - ue.last_handover_ms <= PING_PONG_MS
    ue.last_source = ue.serving
    ue.last_target = ue.target
    ue.last_handover_ms = now_ms


@inlined
def _count_success(source_count: Any, conditional: int, inter_gnb: bool) -> None:
    if conditional:
        source_count.inter_conditional_successes += inter_gnb
        source_count.intra_conditional_successes += not inter_gnb
    else:
        source_count.inter_successes += inter_gnb
        source_count.intra_successes += not inter_gnb


@inlined
def _lose_link(ue: Any, now_ms: int, rules: Any) -> None:
    """Start to re-establish. `last_source` stays set only if a handover is to blame."""
    if ue.state == EXECUTING:
        ue.last_source = ue.serving
        ue.last_target = ue.target
    elif now_ms - ue.last_handover_ms > RECENT_HANDOVER_MS + rules.t310_ms:
        ue.last_source = NONE
    ue.state = REESTABLISHING
    ue.target = NONE
    ue.conditional = False
    ue.due_ms = now_ms + rules.reestablishment_ms
    ue.t310_ms = NEVER


@inlined
def _failure_cause(ue: Any, now_ms: int) -> int:
    """Why the UE's handover has just failed."""
    if ue.t310_ms <= now_ms:
        return EventCause.T310_EXPIRED.value
    if ue.state == PREPARING:
        return EventCause.COMMAND_LOST.value
    if ue.conditional:
        return EventCause.CONDITIONAL_EXECUTION_FAILED.value
    return EventCause.EXECUTION_FAILED.value


@inlined
def _classify_failure(ue: Any, count: Any, cell_counters: Records, arrival: int) -> int:
    """The cell in which a UE re-establishes tells what went wrong. The cell that chose badly counts it too."""
    count.reestablishments += 1
    failure_class = EventCause.COVERAGE_HOLE.value
    if ue.last_source == NONE:
        if arrival != ue.serving:
            failure_class = EventCause.TOO_LATE.value
            count.too_late += 1
            cell_counters[ue.serving].too_late += 1
    elif arrival == ue.last_source:
        failure_class = EventCause.TOO_EARLY.value
        count.too_early += 1
        cell_counters[ue.last_source].too_early += 1
    elif arrival != ue.last_target:
        failure_class = EventCause.WRONG_CELL.value
        count.wrong_cell += 1
        cell_counters[ue.last_source].wrong_cell += 1
    ue.last_source = NONE
    return failure_class


def count_places(ues: Records, candidates: Records, cells: int) -> Int64Array:
    """UEs per cell, with those that a cell has admitted and is waiting for, or is prepared for."""
    count = np.empty(cells, np.int64)
    _count_places(ues, candidates, count)
    return count


@in_place
def _count_places(ues: Records, candidates: Records, count: Int64Array) -> None:
    for cell in range(len(count)):
        count[cell] = 0
    for ue in ues:
        if ue.state <= PREPARING:
            count[ue.serving] += 1
        if ue.state == PREPARING or ue.state == EXECUTING or ue.conditional:
            count[ue.target] += 1
    for index in range(len(candidates)):
        record = candidates[index]
        for cell in record.cells:
            if cell != NONE and cell != ues[index].target:
                count[cell] += 1
        for cell in record.sent_cells:
            if cell != NONE and cell != ues[index].target and not _lists(record.cells, cell):
                count[cell] += 1


@inlined
def _lists(cells: Int64Array, cell: int) -> bool:
    found = False
    for slot in range(len(cells)):
        found |= cells[slot] == cell
    return found


@inlined
def _holds_place(candidates: Records, index: int, cell: int) -> bool:
    """Whether the cell holds a place for the UE's conditional handover."""
    if not len(candidates):
        return False
    return _lists(candidates[index].cells, cell) or _lists(candidates[index].sent_cells, cell)


@inlined
def _undelivered_candidate(candidates: Records, index: int) -> int:
    """The first cell that is prepared for the UE, but that no command has told it of. NONE if there is none."""
    if len(candidates):
        for cell in candidates[index].sent_cells:
            if cell != NONE and not _lists(candidates[index].cells, cell):
                return cell  # type: ignore[no-any-return]
    return NONE


@inlined
def _select_candidate(
    candidates: Records,
    index: int,
    occupancy: Int64Array,
    rsrp_dbm: Float32Array,
    total_mw: Float64Array,
    links: Records,
    rules: Any,
) -> int:
    """The cell that a UE selects on losing its link, if that is a usable candidate. Its places leave `occupancy`."""
    for cell in range(len(occupancy)):
        occupancy[cell] -= _holds_place(candidates, index, cell)
    selected = _strongest_with_room(occupancy, rsrp_dbm, index, links, rules.max_ues)
    sinr = sinr_in(selected, index, rsrp_dbm, total_mw, links)
    if _lists(candidates[index].cells, selected) and sinr >= rules.qout and not links[selected].closed:
        return selected
    return NONE


@inlined
def _release_candidates(candidates: Records, index: int) -> None:
    if len(candidates):
        record = candidates[index]
        record.command_ms = NEVER
        for slot in range(len(record.cells)):
            record.cells[slot] = record.sent_cells[slot] = NONE


@inlined
def _strongest_with_room(
    occupancy: Int64Array, rsrp_dbm: Float32Array, index: int, links: Records, max_ues: int
) -> int:
    """The strongest open cell when every one is full, and a closed one only if none is open."""
    best = 0
    best_score = -math.inf
    for cell in range(len(rsrp_dbm)):
        score = rsrp_dbm[cell, index] - (1000 if occupancy[cell] >= max_ues else 0) - 2000 * links[cell].closed
        if score > best_score:
            best = cell
            best_score = score
    return best


@inlined
def _log(
    events: Int64Array, logged: int, now_ms: int, index: int, event: Any, source: int, target: Any, cause: Any
) -> int:
    events[0, logged] = now_ms
    events[1, logged] = index
    events[2, logged] = event
    events[3, logged] = source
    events[4, logged] = target
    events[5, logged] = cause
    return logged + 1
