"""Radio link monitoring, which starts and stops T310, and the levels of the moments between two ticks.

A moving UE's levels do not wait for the next tick. Between ticks they keep the trend that they had since the tick
before, which takes no knowledge of the future. UEs check their link on those levels, and handovers end on them.
"""

import copy
import math
from typing import Any, Self

import numpy as np

from e2sim.ran.compiled import db_to_linear, f32
from e2sim.ran.interference import OUTAGE_SINR, Interference, sinr_in
from e2sim.ran.procedures import set_link
from e2sim.ran.radio import RadioSource
from e2sim.ran.state import NEVER, PREPARING, Records
from ric_schemas.columns import Float32Array, Float64Array
from ric_schemas.kernels import in_place, inlined

QOUT_WINDOW_MS = 200
QIN_WINDOW_MS = 100
CHECK_PERIOD_MS = 20
"""The longest time between two checks of a link whose levels are continuous."""
TREND_MS = 200
"""A trend lasts this long after a tick, and levels then hold."""
STEEPEST_TREND_DB = 3.0
"""Per tick. A larger change is a step, such as a cell that fails, and says little about what follows."""
_STEEPEST_RATIO = 10 ** (STEEPEST_TREND_DB / 10)


class LinkMonitor:
    """Checks each UE's SINR at each tick and, if levels are continuous, at even steps in between."""

    def __init__(self, rules: Records, tick_ms: int, radio: RadioSource, interference: Interference) -> None:
        """Fill in the timing of `rules`. The radio has made its first measurement."""
        checks_per_tick = math.ceil(tick_ms / CHECK_PERIOD_MS) if radio.is_continuous else 1
        rules["tick_ms"] = tick_ms
        rules["check_ms"] = math.ceil(tick_ms / checks_per_tick)
        rules["qout_samples"] = qout_samples = math.ceil(QOUT_WINDOW_MS * checks_per_tick / tick_ms)
        rules["qin_samples"] = math.ceil(QIN_WINDOW_MS * checks_per_tick / tick_ms)
        self._rules = rules
        self._tick_ms = tick_ms
        self._is_continuous = radio.is_continuous
        self._checks_between_ticks = checks_per_tick > 1
        self._t310_fits_in_a_tick = self._checks_between_ticks and rules["t310_ms"][0] < tick_ms
        self._history = np.zeros((radio.rsrp_dbm.shape[1], 1 << qout_samples.bit_length()), f32)
        """A ring of each UE's last values of SINR. Its length is a power of two, which spares a division."""
        self._measured_ms = 0
        self._load = interference.load.tobytes()
        self._rsrp_dbm = radio.rsrp_dbm
        self._earlier_dbm = radio.rsrp_dbm
        self._now_dbm = np.empty_like(radio.rsrp_dbm)
        self._now_mw = np.empty_like(interference.total_mw)

    def fork(self) -> Self:
        """A copy that can `follow` the links without changing this one."""
        fork = copy.copy(self)
        fork._history = self._history.copy()
        return fork

    def take_load(self, ues: Records, interference: Interference) -> None:
        """Before a tick's levels: if the load has changed, restate each SINR for it, since that step is no trend."""
        load = interference.load.tobytes()
        if self._checks_between_ticks and load != self._load:
            self._load = load
            interference.update(self._rsrp_dbm)
            _restate_sinr(ues, self._rsrp_dbm, interference.total_mw, interference.links)

    def take_levels(self, ues: Records, rsrp_dbm: Float32Array, interference: Interference, now_ms: int) -> None:
        """Set each UE's link from the levels (cells, ues) of a tick, and check it."""
        self._earlier_dbm = self._rsrp_dbm
        self._rsrp_dbm = rsrp_dbm
        self._measured_ms = now_ms
        _take_levels(ues, self._history, rsrp_dbm, interference.total_mw, interference.links, self._rules, now_ms)

    def span_limit_ms(self, now_ms: int) -> int:
        """When a span must end, so that no T310 both starts and expires unnoticed within it."""
        if not self._t310_fits_in_a_tick:
            return NEVER
        check_ms = int(self._rules["check_ms"][0])
        return now_ms + check_ms - (now_ms - self._measured_ms) % check_ms

    def follow(self, ues: Records, counters: Records, from_ms: int, until_ms: int) -> None:
        """Make the checks of a span that lies between two ticks. One at `until_ms` belongs to the next span."""
        if self._checks_between_ticks:
            _follow(ues, counters, self._history, self._rules, self._measured_ms, from_ms, until_ms)

    def levels_at(self, ues: Records, interference: Interference, now_ms: int) -> tuple[Float32Array, Float64Array]:
        """The RSRP and the total power of this moment. They are valid only for UEs that may join a cell now."""
        if not self._is_continuous:
            return self._rsrp_dbm, interference.total_mw
        ticks = min(now_ms - self._measured_ms, TREND_MS) / self._tick_ms
        levels = self._now_dbm, self._now_mw
        _continue_levels(
            ues, self._rsrp_dbm, self._earlier_dbm, interference.links, interference.coupling, now_ms, ticks, *levels
        )
        return levels


@in_place
def _restate_sinr(ues: Records, rsrp_dbm: Float32Array, total_mw: Float64Array, links: Records) -> None:
    for index in range(len(ues)):
        if ues[index].state <= PREPARING:
            ues[index].sinr = sinr_in(ues[index].serving, index, rsrp_dbm, total_mw, links)


@in_place
def _take_levels(
    ues: Records,
    history: Float32Array,
    rsrp_dbm: Float32Array,
    total_mw: Float64Array,
    links: Records,
    all_rules: Records,
    now_ms: int,
) -> None:
    for index in range(len(ues)):
        ue = ues[index]
        if ue.state > PREPARING:
            continue
        earlier_sinr = ue.sinr
        set_link(ue, index, rsrp_dbm, total_mw, links)
        ratio = ue.sinr / earlier_sinr if ue.samples and earlier_sinr > 0 else 1.0
        ue.sinr_trend = min(max(ratio, 1 / _STEEPEST_RATIO), _STEEPEST_RATIO) - 1
        _check(ue, history, index, ue.sinr, all_rules[0], now_ms)


@in_place
def _follow(
    ues: Records,
    counters: Records,
    history: Float32Array,
    all_rules: Records,
    measured_ms: int,
    from_ms: int,
    until_ms: int,
) -> None:
    rules = all_rules[0]
    first_ms = measured_ms + max((from_ms - measured_ms) // rules.check_ms, 1) * rules.check_ms
    ticks_per_ms = 1 / rules.tick_ms
    period_ms = rules.check_ms
    for index in range(len(ues)):
        ue = ues[index]
        if ue.state > PREPARING:
            continue
        if not ue.samples:
            ue.sinr_trend = 0.0  # It has just joined a cell.
        tick_sinr = ue.sinr
        trend = ue.sinr_trend
        check_ms = first_ms
        while check_ms < until_ms:
            sinr = tick_sinr * (1 + trend * min(check_ms - measured_ms, TREND_MS) * ticks_per_ms)
            if check_ms >= from_ms:
                _check(ue, history, index, sinr, rules, check_ms)
            # Accounting goes by the SINR of the tick, so it misses the time since the link crossed the threshold.
            crossed = np.int64(sinr < OUTAGE_SINR) - np.int64(tick_sinr < OUTAGE_SINR)
            if crossed:
                held_ms = min(check_ms + period_ms, until_ms) - max(check_ms, from_ms)
                counters[index].outage_ms += crossed * held_ms
            check_ms += period_ms


@inlined
def _check(ue: Any, history: Float32Array, index: int, sinr: float, rules: Any, now_ms: int) -> None:
    """Add a value of SINR to the UE's history, and start or stop T310 by the mean of the last ones."""
    last_slot = history.shape[1] - 1
    history[index, np.uint64(ue.samples & last_slot)] = sinr
    ue.samples += 1
    running = ue.t310_ms != NEVER
    # One good value is enough to keep the mean above Qout, and most links are that good.
    if running or sinr < rules.qout_samples * rules.qout:
        window = min(ue.samples, rules.qin_samples if running else rules.qout_samples)
        total = 0.0
        for sample in range(ue.samples - window, ue.samples):
            total += history[index, np.uint64(sample & last_slot)]
        if running and total > window * rules.qin:
            ue.t310_ms = NEVER
        elif not running and total < window * rules.qout:
            ue.t310_ms = now_ms + rules.t310_ms


@in_place
def _continue_levels(
    ues: Records,
    rsrp_dbm: Float32Array,
    earlier_dbm: Float32Array,
    links: Records,
    coupling: Float64Array,
    now_ms: int,
    ticks: float,
    now_dbm: Float32Array,
    now_mw: Float64Array,
) -> None:
    """Fill the columns of the UEs that may join a cell now with the levels of so many `ticks` after the last."""
    for index in range(len(ues)):
        ue = ues[index]
        # A UE that loses its link selects a cell at once, to see whether that is prepared for it.
        is_served_well = ue.state <= PREPARING and ue.t310_ms == NEVER
        if is_served_well or min(ue.due_ms, ue.t310_ms) > now_ms:
            continue
        for band in range(len(now_mw)):
            now_mw[band, index] = 0
        for cell in range(len(rsrp_dbm)):
            trend_db = rsrp_dbm[cell, index] - earlier_dbm[cell, index]
            trend_db = min(max(trend_db, -STEEPEST_TREND_DB), STEEPEST_TREND_DB)
            now_dbm[cell, index] = rsrp_dbm[cell, index] + ticks * trend_db
            sent_mw = links[cell].load * db_to_linear(now_dbm[cell, index])
            for band in range(len(now_mw)):
                now_mw[band, index] += coupling[band, links[cell].band] * sent_mw
