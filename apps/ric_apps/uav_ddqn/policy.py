"""The two ways of choosing a cell: the trained network, and the safe rule for UAVs that it cannot look ahead for."""

from pathlib import Path

import numpy as np

from ric.sdk import UeMeasurements
from ric.sdk.observation import Handovers, Observation
from ric.sdk.preparation import ModelKind
from ric_apps.learning.networks import Network
from ric_apps.uav_ddqn.observer import SINR, unscaled_db
from ric_schemas.columns import Int64Array

NETWORK = ModelKind("uav-ddqn network", fits="any site")
NETWORK_FILE = "uav-ddqn.onnx"
SHIPPED_NETWORK = Path(__file__).with_name(NETWORK_FILE)

FAILING_DB = -7.5
WEAK_DB, WEAK_MARGIN_DB, MARGIN_DB = -1.0, 1.0, 3.0


def best_actions(network: Network, observation: Observation) -> Int64Array:
    """Staying on a failing link is masked if there is a better one, whatever the map promises."""
    allowed, sinr_db = observation.action_mask, unscaled_db(observation.features[:, :, SINR])
    better = allowed[:, 1:] & (sinr_db[:, 1:] > sinr_db[:, :1] + MARGIN_DB)
    allowed[:, 0] = (sinr_db[:, 0] >= FAILING_DB) | ~better.any(axis=1)
    (values,) = network(features=np.ascontiguousarray(observation.features), allowed=allowed)
    actions: Int64Array = values.argmax(axis=1)
    return actions


def safe_rule(report: UeMeasurements) -> Handovers:
    """Moves at once to a neighbour that is clearly stronger, and on a weak link to one that is a little stronger."""
    margin_db = np.where(report.serving_sinr_db < WEAK_DB, WEAK_MARGIN_DB, MARGIN_DB)
    better = report.neighbour_rsrp_dbm[:, 0] > report.serving_rsrp_dbm + margin_db
    return report.ue_id[better], report.neighbour_cell[better, 0]
