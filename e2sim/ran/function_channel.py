"""The true RSRP of every cell from a user's own path-loss function, in place of the formulas."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from e2sim.pinned_files import PinnedFunction
from e2sim.ran.antenna import Antennas
from e2sim.ran.fields import POINTS_PER_DECORRELATION, sample
from e2sim.ran.layered_channel import site_fields
from e2sim.ran.layout import deploy
from e2sim.ran.map_channel import NO_SIGNAL_DBM
from e2sim.ran.pathloss import AERIAL_ABOVE_M, DECORRELATION
from e2sim.scenario import Scenario
from e2sim.user_code import UserCode
from ric_schemas.columns import Float32Array, Float64Array
from ric_schemas.errors import InputError, unknown

ARGUMENTS = (
    *("distance_m", "ground_distance_m", "carrier_ghz", "cell_id"),
    *("cell_x_m", "cell_y_m", "cell_height_m", "ue_x_m", "ue_y_m", "ue_height_m"),
)
NEAREST_M = 1.0
"""Distances are at least this, so that their logarithms are finite."""


class FunctionChannel:
    """Calls `channel.path_loss`, and adds each cell's power and antenna gain, and any shadowing that is asked for."""

    def __init__(self, scenario: Scenario) -> None:
        settings = self._settings = scenario.channel
        assert settings.path_loss
        self._named = settings.path_loss
        self.code = UserCode(self._named)

        self.deployment = deployment = deploy(scenario)
        self._antennas = Antennas(scenario, deployment)
        xy_m = deployment.site_xy_m[deployment.cell_site] + deployment.origin_m
        assert deployment.cells.carrier_ghz is not None
        self._of_cells = {
            "cell_id": deployment.cells.id[:, None],
            "carrier_ghz": deployment.cells.carrier_ghz[:, None],
            "cell_x_m": xy_m[:, :1],
            "cell_y_m": xy_m[:, 1:],
            "cell_height_m": deployment.height_m[:, None],
        }
        is_shadowed = settings.shadowing_db or settings.aerial_shadowing_db
        self._fields = site_fields(scenario, deployment) if is_shadowed else None
        with self.code.loading() as self._function:
            self._parameters = _parameters_of(self._function, self._named)
            # A first call shows a broken function before the run, and imports what it imports only when called.
            self.rsrp_dbm(np.array([[0.0, 50.0], [0.0, 20.0], [1.5, 1.5]]))

    def rsrp_dbm(self, position_m: Float64Array, depth_m: Float64Array | None = None) -> Float32Array:
        """Levels of shape (cells, places), for positions (3, places) relative to the deployment's origin."""
        level_dbm = self.deployment.element_power_dbm[:, None] - self._loss_db(position_m)
        if self._fields is not None:
            level_dbm -= self._shadowing_db(self._fields, position_m)[self.deployment.cell_site]
        rsrp_dbm: Float32Array = np.maximum(level_dbm, NO_SIGNAL_DBM).astype(np.float32, order="C")
        self._antennas.add_gain(rsrp_dbm, position_m)
        return rsrp_dbm

    def _loss_db(self, position_m: Float64Array) -> Float64Array:
        values = dict(self._of_cells)
        values["ue_x_m"] = position_m[0] + self.deployment.origin_m[0]
        values["ue_y_m"] = position_m[1] + self.deployment.origin_m[1]
        values["ue_height_m"] = position_m[2]
        ground_m2 = (values["ue_x_m"] - values["cell_x_m"]) ** 2 + (values["ue_y_m"] - values["cell_y_m"]) ** 2
        straight_m2 = ground_m2 + (values["ue_height_m"] - values["cell_height_m"]) ** 2
        values["ground_distance_m"] = np.maximum(np.sqrt(ground_m2), NEAREST_M)
        values["distance_m"] = np.maximum(np.sqrt(straight_m2), NEAREST_M)
        # Copies of one shape, so that the function may mask or change them as it likes.
        arguments = {name: np.broadcast_to(values[name], ground_m2.shape).copy() for name in self._parameters}
        try:
            with self.code.with_its_modules():
                loss_db = np.broadcast_to(np.asarray(self._function(**arguments), float), ground_m2.shape)
        except Exception as error:
            hint = "It is given NumPy arrays of shape (cells, UEs), and must return one."
            raise InputError(f"{self.code.explain(error)}. {hint}") from error
        if not (loss_db >= 0).all():
            raise InputError(f"{self._named} must return losses in dB, which are positive, but gave {loss_db.min():g}")
        return loss_db

    def _shadowing_db(self, fields: Float32Array, position_m: Float64Array) -> Float32Array:
        """(sites, places)"""
        settings = self._settings
        aloft = position_m[2] > AERIAL_ABOVE_M[settings.model]
        decorrelation_m = settings.decorrelation_m or DECORRELATION[settings.model].nlos_shadowing_m
        points = position_m[:2] * (POINTS_PER_DECORRELATION / decorrelation_m)
        unit = sample(fields[0], points, np.where(aloft, 0.0, settings.site_correlation)).T
        sigma_db = np.where(aloft, settings.aerial_shadowing_db or 0, settings.shadowing_db or 0)
        shadowing_db: Float32Array = unit * sigma_db.astype(np.float32)
        return shadowing_db


def _parameters_of(function: Callable[..., Any], named: PinnedFunction) -> list[str]:
    """Those of `ARGUMENTS` that the function takes."""
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            return list(ARGUMENTS)
        if name not in ARGUMENTS and parameter.default is parameter.empty:
            raise InputError(f"{named}: {unknown('argument', name, ARGUMENTS)}")
    return [name for name in parameters if name in ARGUMENTS]
