"""Chooses how cautious `ahc` is on a site: caution buys fewer failures with more handovers."""

import math

import numpy as np

from ric.sdk import Site
from ric.sdk.preparation import Arrays
from ric_apps.ahc.controls import AhcControls
from ric_apps.ahc.links import REPORT_MS
from ric_apps.ahc.networks import GUARD, load_network, ranker_name
from ric_apps.ahc.rollout import Margin, play, roll_out
from ric_schemas.kpis import Kpis

BUDGET, KEEN_MARGIN_DB = 0.455, 1.1
"""The aim is this share of the changes of cell that an A3 with this offset and no time-to-trigger makes."""
ELASTICITY = 0.145
"""Changes of cell grow with about this power of the caution, so one trial tells what caution meets the budget."""
LOWEST, HIGHEST = 0.6, 3.0
TRIAL_UES, FEWEST_UES = 1200, 100
"""In all runs together, and in one."""


def fit_caution(site: Site, model: Arrays) -> Arrays:
    """With the shipped networks and the default weights."""
    ues = min(max(site.ue_count, FEWEST_UES), TRIAL_UES)
    run = {"warmup_s": 5, "duration_s": 20, "tick_ms": max(site.tick_ms, REPORT_MS), "ran_a3.enabled": False}
    site, controls = site.variant(run | {"ues.count": ues}), AhcControls(caution=1)
    networks = load_network(GUARD), load_network(ranker_name(controls.state))
    ours = keen = 1
    for seed in range(math.ceil(TRIAL_UES / ues)):
        ours += _changes(roll_out(site, model, controls, seed, *networks)[1])
        keen += _changes(play(site, Margin(KEEN_MARGIN_DB), seed))
    return {"caution": np.clip((BUDGET * keen / ours) ** (1 / ELASTICITY), LOWEST, HIGHEST).round(2)}


def _changes(kpis: Kpis) -> int:
    return kpis.handovers + (kpis.reestablishments or 0)
