"""Gives live reports and O1 histories one form."""

import numpy as np

from ric.sdk import UeMeasurements
from ric_schemas.columns import Float32Array, Int64Array
from ric_schemas.o1 import O1History


def all_cells(reports: UeMeasurements | O1History) -> tuple[Int64Array, Float32Array]:
    """Cells and their levels. The last axis has the serving cell, and then the neighbours."""
    return (
        np.concatenate([reports.serving_cell[..., None], reports.neighbour_cell], axis=-1),
        np.concatenate([reports.serving_rsrp_dbm[..., None], reports.neighbour_rsrp_dbm], axis=-1),
    )
