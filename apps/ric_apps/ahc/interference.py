"""Finds the interfering load and the noise of a site, which no interface reports, from the SINR in E2 reports."""

import numpy as np

from ric.sdk import Observation, Observer, Site, UeMeasurements
from ric.sdk.preparation import Arrays
from ric_apps.ahc.utility import decibels, linear
from ric_schemas.columns import Float64Array

USUAL_LOAD, USUAL_NOISE_DBM = 0.5, -123.2
"""For a site model of version 1."""
LOWEST_LOAD, LOWEST_NOISE_DBM = 0.001, -174
NEIGHBOURS, UES = 16, 400


class _Powers(Observer):
    shape, actions, neighbours = (1,), 1, NEIGHBOURS

    def __init__(self) -> None:
        self.rows: list[Float64Array] = []
        """In mW: the neighbours' sum, the weakest of a full list, 1, and then the interference and noise."""

    def observe(self, report: UeMeasurements) -> Observation:
        heard_mw = np.nan_to_num(linear(report.neighbour_rsrp_dbm.astype(float)))
        unwanted_mw = linear(report.serving_rsrp_dbm.astype(float) - report.serving_sinr_db)
        self.rows.append(np.column_stack([heard_mw.sum(axis=1), heard_mw[:, -1], np.ones(len(report)), unwanted_mw]))
        return Observation(report.ue_id, np.zeros((len(report), 1), np.float32), report.serving_cell[:, None])


def fit_interference(site: Site) -> Arrays:
    """Interference and noise are the load times the other cells' power, plus the noise. Cells too weak to be reported
    are taken to go with the weakest that is."""
    from scipy.optimize import nnls

    powers = _Powers()
    site.variant({"ues.count": UES}).environment(lambda: powers).reset(seed=0)
    rows = np.concatenate(powers.rows)
    relative = rows[:, :-1] / rows[:, -1:]
    scale = np.maximum(relative.mean(axis=0), 1e-9)
    load, _, noise_mw = nnls(relative / scale, np.ones(len(rows)))[0] / scale
    return {
        "interfering_load": np.clip(load, LOWEST_LOAD, 1).round(3),
        "noise_dbm": decibels(max(noise_mw, linear(LOWEST_NOISE_DBM))).round(1),
    }
