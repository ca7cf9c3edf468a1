"""Plays training runs with the rApp's and the xApp's own logic, and records what they saw."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ric.sdk import O1Data, Observation, Observer, Site, UeMeasurements
from ric.sdk.observation import NO_HANDOVERS, Handovers
from ric.sdk.preparation import Arrays
from ric_apps.ahc import ppo
from ric_apps.ahc.cell_ranker import Actor, Outlook
from ric_apps.ahc.controls import AhcControls
from ric_apps.ahc.handover_decision import HandoverDecision, Judgement, Options
from ric_apps.ahc.link_networks import LinkNetwork
from ric_apps.ahc.links import LINKS, NEIGHBOURS, REPORT_MS
from ric_apps.ahc.measurements import places
from ric_apps.ahc.ranking import Ranking
from ric_apps.ahc.rapp import RankingPipeline
from ric_apps.ahc.site_model import SiteModel
from ric_apps.ahc.utility import QOUT_DB
from ric_schemas.columns import BoolArray, Int64Array
from ric_schemas.e2ap import Cell
from ric_schemas.kpis import Kpis

HOPELESS_DB = -11
"""A link below this SINR is taken to be in outage, without a look by the networks."""


class World(NamedTuple):
    site: Site
    model: Arrays


class Player(Observer):
    """Makes its own handovers, whatever the environment's actions. This one follows the strongest cell."""

    shape = (1,)
    actions = 1
    report_ms = REPORT_MS
    neighbours = NEIGHBOURS
    MARGIN_DB = 2

    def __init__(self) -> None:
        self.handovers: dict[tuple[int, str], Handovers] = {}
        """By the time and the node of the report that they answer."""
        self._unsent: list[Handovers] = []

    def decide(self, report: UeMeasurements) -> Handovers:
        moves = report.neighbour_rsrp_dbm[:, 0] > report.serving_rsrp_dbm + self.MARGIN_DB
        return report.ue_id[moves], report.neighbour_cell[moves, 0]

    def observe(self, report: UeMeasurements) -> Observation:
        handovers = self.decide(report)
        self.handovers[report.time_ms, report.node] = handovers
        self._unsent.append(handovers)
        return Observation(report.ue_id, np.zeros((len(report), 1), np.float32), report.serving_cell[:, None])

    def act(self, observation: Observation, action: Int64Array) -> Handovers:
        return self._unsent.pop(0)

    def play(self, site: Site, seed: int) -> Kpis:
        environment = site.environment(lambda: self)
        info: dict[str, Any]
        _, info = environment.reset(seed=seed)
        while "kpis" not in info:
            *_, info = environment.step(np.zeros(environment.num_envs, np.int64))
        kpis: Kpis = info["kpis"][0]
        return kpis


class Report(NamedTuple):
    """The xApp's options at one report, and the networks' judgement of all links that are not hopeless."""

    options: Options
    is_judged: BoolArray
    judgement: Judgement


class BothApps(Player):
    """The rApp's and the xApp's own logic, with a record of what they saw."""

    def __init__(
        self, world: World, controls: AhcControls, guard: LinkNetwork, actor: Actor | None, timing: LinkNetwork | None
    ) -> None:
        super().__init__()
        self.outlooks: list[Outlook] = []
        self.reports: list[Report] = []
        self.pipeline = RankingPipeline(SiteModel(world.model), controls, actor)
        self.decision = HandoverDecision(guard, timing)
        self.decision.set_cells(_cells(world.site))
        self._waiting: Ranking | None = None

    def on_o1(self, data: O1Data) -> None:
        self._waiting = self.pipeline.rank(data)

    def decide(self, report: UeMeasurements) -> Handovers:
        # As over A1, a ranking takes effect after the reports of its own instant.
        if self._waiting and self.pipeline.outlook and report.time_ms > self._waiting.issued_ms:
            self.decision.take(self._waiting)
            self.outlooks.append(self.pipeline.outlook)
            self._waiting = None
        if not self.outlooks:
            return super().decide(report)
        if not len(report):
            return NO_HANDOVERS
        options = self.decision.appraise(report)
        is_judged = options.sinr_db > HOPELESS_DB
        ue, link = is_judged.nonzero()
        self.reports.append(Report(options, is_judged, self.decision.judge(options, ue.copy(), link.copy())))
        return self.decision.commit(options)


def _cells(site: Site) -> Iterator[Cell]:
    cells = site.cells
    assert cells.carrier_ghz is not None and cells.bandwidth_mhz is not None
    rows = zip(cells.id.tolist(), cells.carrier_ghz.tolist(), cells.bandwidth_mhz.tolist(), strict=True)
    for cell, carrier_ghz, bandwidth_mhz in rows:
        yield Cell(id=cell, pci=0, carrier_ghz=carrier_ghz, bandwidth_mhz=bandwidth_mhz)


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))


def recorded_run(apps: BothApps, world: World) -> ppo.Run:
    """Put the reports of all nodes in one table by time and UE. The last ranking, which was cut short, is left out."""
    outlooks = apps.outlooks[:-1]
    shape = len(outlooks) * ppo.REPORTS_PER_PERIOD, world.site.ue_count, LINKS
    first_ms = apps.reports[0].options.time_ms
    reports = [each for each in apps.reports if each.options.time_ms < first_ms + shape[0] * REPORT_MS]
    when = np.concatenate([np.full(len(each.ue_id), (each.time_ms - first_ms) // REPORT_MS) for each, *_ in reports])
    ue_id = np.concatenate([each.ue_id for each, *_ in reports])

    is_judged = np.concatenate([each.is_judged for each in reports])

    def table(rows: Sequence[Any]) -> Any:
        joined = np.concatenate(rows)
        filled = np.zeros(shape, joined.dtype)
        filled[when, ue_id] = joined
        return filled

    def judged_table(values: Sequence[Any], otherwise: float) -> Any:
        """From a value for each judged link."""
        joined = np.concatenate(values)
        filled = np.full(shape, otherwise, joined.dtype)
        row, link = is_judged.nonzero()
        filled[when[row], ue_id[row], link] = joined
        return filled

    judgements = [each.judgement for each in reports]
    sinr_db = np.concatenate([each.options.sinr_db for each in reports])
    return ppo.Run(
        weights=apps.decision.weights,
        state=np.array([outlook.state for outlook in outlooks]),
        candidate=np.array([outlook.candidate for outlook in outlooks]),
        planned=np.array([outlook.value for outlook in outlooks]),
        is_reported=table([np.ones(sinr_db.shape, bool)])[..., 0],
        cell=table([places(world.model["cells"], each.options.cell) for each in reports]),
        gain_per_s=table([each.options.gain_per_s for each in reports]),
        score=table([each.options.score for each in reports]),
        correction=judged_table([each.correction for each in judgements], otherwise=0),
        risk=judged_table([each.risk for each in judgements], otherwise=1),
        is_usable=table([sinr_db >= QOUT_DB]),
        timing_row=judged_table([np.arange(is_judged.sum())], otherwise=-1),
        timing_state=np.concatenate([each.timing_features for each in judgements]),
    )
