"""The handover xApp (section IV-A): takes rankings over A1 and measurements over E2, and moves the UEs.

It orders each handover that `handover_decision` chooses. A UE on a weak link also gets a conditional handover, from
`safety_net`. Where a RAN offers only A3's settings, the ranking becomes mobility rules instead (section II-C).
"""

from collections import defaultdict
from collections.abc import Awaitable, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ric.sdk import (
    NO_CELL,
    Cause,
    MobilityRule,
    ModelKind,
    Node,
    Outcome,
    Policy,
    PolicyRejected,
    Site,
    Steering,
    UeMeasurements,
    events,
)
from ric.sdk.preparation import Arrays
from ric_apps.ahc.controls import AhcControls, PaperControls
from ric_apps.ahc.handover_decision import HandoverDecision
from ric_apps.ahc.link_networks import load_guard, load_timing
from ric_apps.ahc.links import NEIGHBOURS, REPORT_MS
from ric_apps.ahc.ranking import MODE_NAMES, POLICY_TYPE, Ranking
from ric_apps.ahc.rapp import CellRanker
from ric_apps.ahc.safety_net import AT_ONCE_DB, Condition, SafetyNet
from ric_apps.ahc.site_model import SITE_MODEL, fit_site, tune
from ric_apps.ahc.utility import Reals
from ric_apps.baselines import A3
from ric_apps.learning.reports import all_cells
from ric_schemas.columns import BoolArray

if TYPE_CHECKING:
    from ric_apps.learning.training import Training

A3_FACTORS = {
    "pedestrian": (1.3, 2.0),
    "cyclist": (1.1, 0.6),
    "car": (1.0, 0.0),
    "bus": (1.0, 0.6),
    "train": (0.9, 0.0),
    "drone": (0.7, 0.0),
    "uav": (0.6, 0.0),
    "unknown": (1.0, 1.0),
}
"""On the margin and on the time-to-trigger. Fast UEs cannot wait, and those aloft have no SINR to spare."""
OFFSET_PER_MARGIN = 0.5
"""The cell offset for a score one handover cost above the worst, as a share of the margin."""
MAX_OFFSET_DB = 24
MAX_HYSTERESIS_DB = 15
MAX_TTT_MS = 5120
NOT_OFFERED = (Cause.ACTION_NOT_SUPPORTED, Cause.CONTROL_MESSAGE_INVALID)
"""How a node refuses a kind of control that it does not have."""


class Ahc(A3):
    """Multi-modal AHC: an rApp plans each UE's cells many seconds ahead, and this xApp times the handovers."""

    Controls = AhcControls
    controls: AhcControls
    companions = (CellRanker,)
    model_kind: ModelKind = SITE_MODEL

    @classmethod
    def prepare(cls, site: Site, controls: AhcControls) -> Arrays:
        """Both entries share the model, so no control may shape it."""
        model = fit_site(site)
        return {**model, **tune(site, model)}

    @classmethod
    def train(cls, site: Site, controls: AhcControls, training: "Training") -> None:
        from ric_apps.ahc.training import train

        train(site, controls, training)

    def __init__(self) -> None:
        self.decision = HandoverDecision(load_guard(self.controls), load_timing(self.controls))
        self.safety_net = SafetyNet()
        # These two belong to the fallback, which is `A3.decide`.
        self.offsets = events.CellOffsets(self.controls.cell_offsets_db)
        self.timers = defaultdict(events.TimeToTrigger)
        self._ranking_id: str | None = None
        self._bias_db: dict[int, dict[int, float]] = {}
        self._rules_from: Ranking | None = None

    async def on_start(self) -> None:
        self.steering = Steering(self)
        self.a1.subscribe_policies(self.take_ranking, POLICY_TYPE)
        if self.controls.actuation == "policy":
            self.rc.set_mobility_policy(fallback_rule(self.controls))
        handler = self.hand_over if self.controls.actuation == "control" else self.keep_rules
        await self.rc.subscribe_measurements(handler, REPORT_MS, neighbours=NEIGHBOURS)

    def on_node_up(self, node: Node) -> None:
        self.decision.set_cells(cell for each in self.nodes.values() for cell in each.cells.values())

    on_node_down = on_node_up

    def take_ranking(self, policy: Policy) -> None:
        """The ranking that came last is in force."""
        if policy.deleted:
            if policy.id == self._ranking_id:
                self.decision.ranking = None
            return
        try:
            self.decision.take(Ranking.from_policy(policy.body))
        except ValueError as error:
            raise PolicyRejected(str(error), "STATEMENT_NOT_APPLICABLE") from None
        self._ranking_id = policy.id

    def hand_over(self, report: UeMeasurements) -> None:
        measured, steered, is_covered = self._steer(report)
        if not is_covered.all():
            self.decide(steered.rows(~is_covered))
            measured, steered = measured.rows(is_covered), steered.rows(is_covered)
        if not len(measured):
            return
        options = self.decision.appraise(measured, None if steered is measured else _bias_db(measured, steered))
        chosen = self.decision.commit(options)
        if not self.controls.conditional:
            self.rc.handover(*chosen)
            return

        assert self.decision.ranking is not None
        handovers, conditions = self.safety_net.orders(measured, options, chosen, self.decision.ranking.map_error_db)
        if handovers:
            self.rc.handover(list(handovers), list(handovers.values()))
        if conditions:
            targets = [condition.targets for condition in conditions.values()]
            offsets_db = [condition.offset_db for condition in conditions.values()]
            answer = self.rc.conditional_handover(list(conditions), targets, offset_db=offsets_db, ttt_ms=0)
            if AT_ONCE_DB in offsets_db:
                self.after(0, partial(self._command_if_refused, answer, conditions))

    async def _command_if_refused(self, answer: Awaitable[Outcome], conditions: Mapping[int, Condition]) -> None:
        """On a node without conditional handover, a UE that has to leave gets an ordinary one after all."""
        for refusal in (await answer).refusals:
            ue, condition = list(conditions.items())[refusal.row]
            if refusal.cause in NOT_OFFERED and condition.offset_db == AT_ONCE_DB:
                self.rc.handover(ue, condition.targets[0])

    def keep_rules(self, report: UeMeasurements) -> None:
        """Renew the RAN's rules with each ranking, and withdraw them when it expires."""
        measured, steered, _ = self._steer(report)
        if steered is measured:
            self._bias_db.update({ue: {} for ue in measured.ue_id.tolist()})
        else:
            cell, _ = all_cells(measured)
            rows = zip(measured.ue_id.tolist(), cell.tolist(), _bias_db(measured, steered).tolist(), strict=True)
            self._bias_db.update({ue: dict(zip(cells, biases, strict=True)) for ue, cells, biases in rows})

        ranking = self.decision.fresh_ranking(report.time_ms)
        if ranking is not self._rules_from:
            rules = ranked_rules(ranking, self.controls, self._bias_db) if ranking else []
            self.rc.set_mobility_policy(fallback_rule(self.controls), *rules)
            self._rules_from = ranking

    def _steer(self, report: UeMeasurements) -> tuple[UeMeasurements, UeMeasurements, BoolArray]:
        """The UEs that the operator's policies leave to this app: as measured, as steered, and which are ranked."""
        steered = self.steering.apply(report)
        if len(steered) < len(report):
            report = report.rows(np.isin(report.ue_id, steered.ue_id))
        is_covered = self.decision.covers(report)
        self.count_decisions(len(report), len(report) - int(np.count_nonzero(is_covered)))
        return report, steered, is_covered


class AhcPaper(Ahc):
    """Multi-modal AHC as its paper has it: one-step forecasts, and the paper's state and utility."""

    Controls = PaperControls


def _bias_db(measured: UeMeasurements, steered: UeMeasurements) -> Reals:
    """What steering did to the level of each link (ues, links). It is minus infinity where it removed the cell."""
    cell, level_dbm = all_cells(measured)
    steered_cell, steered_dbm = all_cells(steered)
    is_same_cell = cell[..., None] == steered_cell[:, None]
    shift_db = steered_dbm[:, None] - level_dbm[..., None]
    bias_db: Reals = np.fmax.reduce(shift_db, axis=2, where=is_same_cell, initial=-np.inf)
    return bias_db


def fallback_rule(controls: AhcControls) -> MobilityRule:
    return MobilityRule(**controls.model_dump(include={"offset_db", "hysteresis_db", "ttt_ms", "cell_offsets_db"}))


def ranked_rules(
    ranking: Ranking, controls: AhcControls, bias_db: Mapping[int, Mapping[int, float]]
) -> list[MobilityRule]:
    """A rule for each UE in `bias_db`, which holds the operator's bias by UE and cell."""
    handover_cost = max(ranking.preferences.handover_weight, 1)
    # Unranked cells have no offset, so they count as the worst ranked one.
    merit = np.minimum((ranking.score - ranking.score.min(axis=1, keepdims=True)) / handover_cost, 2)
    rows = zip(ranking.ue_id.tolist(), ranking.mode.tolist(), ranking.cell.tolist(), merit.tolist(), strict=True)
    rules = []
    for ue, mode, cells, merits in rows:
        if ue not in bias_db:
            continue
        margin_factor, ttt_factor = A3_FACTORS[MODE_NAMES[mode]]
        margin_db = min(max(controls.offset_db + controls.hysteresis_db, 0) * margin_factor, MAX_HYSTERESIS_DB)
        offsets_db = dict(bias_db[ue])
        for cell, cell_merit in zip(cells, merits, strict=True):
            offsets_db[cell] = offsets_db.get(cell, 0) + OFFSET_PER_MARGIN * margin_db * cell_merit
        offsets_db.pop(NO_CELL, None)
        bounded_db = {cell: min(max(db, -MAX_OFFSET_DB), MAX_OFFSET_DB) for cell, db in offsets_db.items()}
        rule = MobilityRule(
            ue_ids=(ue,),
            offset_db=0,
            hysteresis_db=margin_db,
            ttt_ms=min(round(controls.ttt_ms * ttt_factor), MAX_TTT_MS),
            cell_offsets_db=tuple(bounded_db.items()),
        )
        rules.append(rule)
    return rules
