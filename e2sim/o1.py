"""Collects O1 data from the RAN. It draws from a generator of its own, so collecting changes no KPI."""

import math

import numpy as np

from e2sim.ran.network import Network
from e2sim.ran.procedures import Records, snapshot
from e2sim.ran.radio import ModelRadio, RecordedRadio
from e2sim.reporters import Period
from ric_schemas.columns import Float64Array
from ric_schemas.kernels import kernel
from ric_schemas.o1 import PERIOD_MS, O1Cells, O1Data, O1Feedback, O1History

_COUNTED = ("outage_ms", "handovers", "ping_pongs", "handover_failures", "reestablishments")


class O1Collector:
    def __init__(self, network: Network, seed: int) -> None:
        self._network = network
        self._settings = network.scenario.o1
        self._ue_id = np.arange(len(network.ues))
        self._cells = describe_cells(network)
        self._rng = np.random.default_rng([seed, 2])
        self._drift = self._rng.standard_normal((len(self._ue_id), 3))
        self._sampling = Period(self._settings.sample_ms, network.now_ms)
        self._period = Period(PERIOD_MS, network.now_ms)
        self._samples: list[tuple[object, ...]] = []
        self._sampled_ms = self._start_ms = network.now_ms
        self._before = snapshot(network.counters)
        # With no UEs, so that the kernel is compiled now, and not at the first tick on the wall clock.
        nobody = np.empty((0, 3))
        _turn_into_fix(np.empty((2, 0, 3)), nobody, 1.0, nobody, nobody, np.zeros(2), 0.0, 0.0)

    def collect(self) -> O1Data | None:
        """Call once after each tick, before the next. Returns the data of a period when it ends."""
        network, now_ms = self._network, self._network.last_tick_ms
        if self._sampling.ended(now_ms):
            levels = network.measure(self._ue_id, self._settings.neighbours)
            serving = levels.serving_cell, levels.serving_rsrp_dbm
            neighbours = levels.neighbour_cell, levels.neighbour_rsrp_dbm
            self._samples.append((now_ms, *self._locate(now_ms), *serving, *neighbours))
        if not (self._period.ended(now_ms) and self._samples):
            return None

        columns = map(np.array, zip(*self._samples, strict=True))
        data = O1Data(
            start_ms=self._start_ms,
            end_ms=now_ms,
            # A payload makes its arrays read-only, and kernels would be compiled again for those.
            ue_id=self._ue_id.copy(),
            history=O1History(**dict(zip(O1History.model_fields, columns, strict=True))),
            feedback=feedback(network, self._before),
            cells=self._cells,
            flight_plans=tuple(network.radio.flight_plans(now_ms)),
        )
        self._samples, self._start_ms, self._before = [], now_ms, snapshot(network.counters)
        return data

    def _locate(self, now_ms: int) -> tuple[Float64Array, Float64Array]:
        """Positions and velocities (ues, 3). The position error is a Gauss-Markov process, as a GNSS fix drifts."""
        network, settings = self._network, self._settings
        if isinstance(network.radio, RecordedRadio):
            return network.radio.flights.locate(now_ms)
        if not isinstance(network.radio, ModelRadio):
            return np.full_like(self._drift, np.nan), np.full_like(self._drift, np.nan)
        kept = math.exp(-(now_ms - self._sampled_ms) / 1000 / settings.position_drift_s)
        self._sampled_ms = now_ms
        mobility, origin_m = network.radio.mobility, network.radio.channel.deployment.origin_m
        fix = self._rng.standard_normal((2, *self._drift.shape))
        errors = float(settings.position_error_m), float(settings.velocity_error_m_s)
        _turn_into_fix(fix, self._drift, kept, mobility.position_m, mobility.velocity_m_s, origin_m, *errors)
        return fix[0], fix[1]


@kernel
def _turn_into_fix(
    noise: Float64Array,
    drift: Float64Array,
    kept: float,
    position_m: Float64Array,
    velocity_m_s: Float64Array,
    origin_m: Float64Array,
    position_error_m: float,
    velocity_error_m_s: float,
) -> None:
    """Replace `noise` (2, ues, 3) by the reported positions and velocities, and move `drift` (ues, 3) on."""
    renewed = math.sqrt(1 - kept * kept)
    for ue in range(len(drift)):
        for axis in range(3):
            drift[ue, axis] = kept * drift[ue, axis] + renewed * noise[0, ue, axis]
            true_m = position_m[axis, ue] + (origin_m[axis] if axis < 2 else 0.0)
            noise[0, ue, axis] = true_m + position_error_m * drift[ue, axis]
            noise[1, ue, axis] = velocity_m_s[axis, ue] + velocity_error_m_s * noise[1, ue, axis]


def feedback(network: Network, before: Records) -> O1Feedback:
    """How the UEs' counters have grown since they were `before`."""
    grown = {name: (network.counters[name] - before[name]).astype(float) for name in (*_COUNTED, "bits")}
    if math.isnan(network.radio.noise_mw):
        for name in "bits", "outage_ms", "handover_failures", "reestablishments":
            grown[name][:] = np.nan
    return O1Feedback(volume_mbit=grown.pop("bits") / 1e6, **grown)


def describe_cells(network: Network) -> O1Cells:
    cell_id = network.cells.id.copy()
    position_m, azimuth_deg = np.full((len(cell_id), 3), np.nan), np.full(len(cell_id), np.nan)
    if isinstance(network.radio, ModelRadio):
        deployment = network.radio.channel.deployment
        position_m[:, :2] = deployment.site_xy_m[deployment.cell_site] + deployment.origin_m
        position_m[:, 2] = network.scenario.antenna.height_m
        azimuth_deg[:] = deployment.azimuth_deg
    return O1Cells(id=cell_id, position_m=position_m, azimuth_deg=azimuth_deg)
