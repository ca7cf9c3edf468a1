"""The handover xApp, under the two names that `compare` knows it by."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from ric.sdk import ModelKind, Node, Policy, PolicyRejected, Site, Steering, UeMeasurements, events
from ric.sdk.preparation import Arrays
from ric_apps.ahc.a3_rules import fallback_rule, ranked_rules
from ric_apps.ahc.controls import AhcControls, PaperControls
from ric_apps.ahc.links import NEIGHBOURS, REPORT_MS
from ric_apps.ahc.networks import GUARD, load_network
from ric_apps.ahc.ranking import POLICY_TYPE, Ranking
from ric_apps.ahc.rapp import CellRanker
from ric_apps.ahc.selector import Selector
from ric_apps.ahc.site_model import SITE_MODEL, fit_site
from ric_apps.ahc.utility import Reals
from ric_apps.baselines import A3
from ric_apps.learning.reports import all_cells
from ric_schemas.columns import BoolArray

if TYPE_CHECKING:
    from ric_apps.learning.training import Training


class Ahc(A3):
    """Multi-modal AHC: an rApp plans each UE's cells ten seconds ahead, and this xApp times the handovers."""

    Controls = AhcControls
    controls: AhcControls
    companions = (CellRanker,)
    model_kind: ModelKind = SITE_MODEL

    @classmethod
    def prepare(cls, site: Site, controls: AhcControls) -> Arrays:
        """Both entries share the model, so no control may shape it."""
        from ric_apps.ahc.caution import fit_caution

        model = fit_site(site)
        return {**model, **fit_caution(site, model)}

    @classmethod
    def train(cls, site: Site, controls: AhcControls, training: "Training") -> None:
        from ric_apps.ahc.training import train

        train(site, controls, training)

    def __init__(self) -> None:
        self.selector = Selector(load_network(GUARD, self.controls.networks))
        self.offsets = events.CellOffsets(self.controls.cell_offsets_db)
        self.timers = defaultdict(events.TimeToTrigger)
        self._bias_db: dict[int, dict[int, float]] = {}
        self._ranking_id: str | None = None
        self._rules_from: Ranking | None = None

    async def on_start(self) -> None:
        self.steering = Steering(self)
        self.a1.subscribe_policies(self.take, POLICY_TYPE)
        if self.controls.actuation == "policy":
            self.rc.set_mobility_policy(fallback_rule(self.controls))
        handler = self.control if self.controls.actuation == "control" else self.keep_rules
        await self.rc.subscribe_measurements(handler, REPORT_MS, neighbours=NEIGHBOURS)

    def on_node_up(self, node: Node) -> None:
        self.selector.set_cells({cell.id: cell.max_ues for each in self.nodes.values() for cell in each.cells.values()})

    on_node_down = on_node_up

    def take(self, policy: Policy) -> None:
        """The ranking that came last is in force."""
        if policy.deleted:
            if policy.id == self._ranking_id:
                self.selector.ranking = None
            return
        try:
            self.selector.take(Ranking.from_policy(policy.body))
        except ValueError as error:
            raise PolicyRejected(str(error), "STATEMENT_NOT_APPLICABLE") from None
        self._ranking_id = policy.id

    def control(self, report: UeMeasurements) -> None:
        report, steered, covered = self._steer(report)
        if not covered.all():
            self.decide(steered.rows(~covered))
            report, steered = report.rows(covered), steered.rows(covered)
        if len(report):
            options = self.selector.appraise(report, None if steered is report else _bias_db(report, steered))
            self.rc.handover(*self.selector.commit(options, options.utility.argmax(axis=1)))

    def keep_rules(self, report: UeMeasurements) -> None:
        """Renew the RAN's rules with each ranking, and withdraw them when it expires."""
        report, steered, _ = self._steer(report)
        if steered is report:
            self._bias_db.update({ue: {} for ue in report.ue_id.tolist()})
        else:
            rows = zip(
                report.ue_id.tolist(), all_cells(report)[0].tolist(), _bias_db(report, steered).tolist(), strict=True
            )
            self._bias_db.update({ue: dict(zip(cells, biases, strict=True)) for ue, cells, biases in rows})

        ranking = self.selector.fresh_ranking(report.time_ms)
        if ranking is not self._rules_from:
            rules = ranked_rules(ranking, self.controls, self._bias_db) if ranking else []
            self.rc.set_mobility_policy(fallback_rule(self.controls), *rules)
            self._rules_from = ranking

    def _steer(self, report: UeMeasurements) -> tuple[UeMeasurements, UeMeasurements, BoolArray]:
        """The UEs that the operator's policies leave to this app: as measured, as steered, and which are ranked."""
        steered = self.steering.apply(report)
        if len(steered) < len(report):
            report = report.rows(np.isin(report.ue_id, steered.ue_id))
        covered = self.selector.covers(report)
        self.count_decisions(len(report), len(report) - int(np.count_nonzero(covered)))
        return report, steered, covered


class AhcPaper(Ahc):
    """Multi-modal AHC as its paper has it: one-step forecasts, and the paper's state and utility."""

    Controls = PaperControls


def _bias_db(report: UeMeasurements, steered: UeMeasurements) -> Reals:
    """What steering did to the level of each link. The guards need the levels as they were measured."""
    (cell, level_dbm), (steered_cell, steered_dbm) = all_cells(report), all_cells(steered)
    shift_db = steered_dbm[:, None] - level_dbm[..., None]
    bias_db: Reals = np.fmax.reduce(shift_db, axis=2, where=cell[..., None] == steered_cell[:, None], initial=-np.inf)
    return bias_db
