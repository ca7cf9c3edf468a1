from functools import lru_cache

import numpy as np
import pytest
from pytest import approx
from scipy.special import ndtri

from e2sim.ran.channel import _LOS_STATE, ChannelMap
from e2sim.ran.fields import sample
from e2sim.ran.pathloss import propagation
from e2sim.scenario_files import load_scenario

PER_RE_DBM = 14.955
"""46 dBm over 106 PRBs."""
MAST_M = {"UMa": 25, "UMi": 10, "RMa": 35}
GROUND_TO_M = {"UMa": 22.5, "UMi": 22.5, "RMa": 10}
SMOOTH = {"shadowing_db": 0, "aerial_shadowing_db": 0}


@lru_cache(maxsize=4)
def channel(model="UMa", sites=1, pattern="omni", site_seed=0, **settings):
    """Sites stand within a metre of the origin, so that they differ in their fields alone."""
    cells = [{"id": site, "x_m": site / 100, "y_m": 0, "azimuth_deg": 0} for site in range(sites)]
    values = {
        "site_seed": site_seed,
        "layout": {"kind": "listed", "cells": cells},
        "antenna": {"pattern": pattern, "height_m": MAST_M[model]},
        "channel": {"model": model, **settings},
    }
    return ChannelMap(load_scenario("hex-macro", values))


def places(distance_m, height_m, count=20_000):
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, count)
    return np.array([distance_m * np.cos(angle), distance_m * np.sin(angle), np.broadcast_to(height_m, count)])


def exact_dbm(model, position_m, state, pattern):
    """TR 38.901 with nothing tabulated: the soft LOS state of clause 7.6.3.3, and the antenna of table 7.3-1."""
    x, y, z = position_m
    values = propagation(model, 2.1, MAST_M[model], z, np.hypot(x, y))
    share = 0.5 + np.arctan(np.sqrt(20 * 7) * (state + ndtri(values.los_probability))) / np.pi
    gain = share**2 * 10 ** (-values.los_db / 10) + (1 - share**2) * 10 ** (-values.nlos_db / 10)
    level_dbm = PER_RE_DBM + 10 * np.log10(gain)
    if pattern == "omni":
        return level_dbm
    down = np.arctan2(MAST_M[model] - z, np.hypot(x, y))
    element_dbi = 8 - np.minimum(12 * (np.degrees(down) ** 2 + np.degrees(np.arctan2(y, x)) ** 2) / 65**2, 30)
    phase = np.pi * (np.sin(down) - np.sin(np.radians(12)))
    column = np.sin(4 * phase) ** 2 / (8 * np.sin(phase / 2) ** 2)
    return level_dbm + element_dbi + 10 * np.log10(np.maximum(column, 8 / 1000))


def table_error_db(model, height_m, pattern="sector"):
    position_m = places(10 * 400 ** np.random.default_rng(1).random(20_000), height_m)
    tabulated = channel(model, pattern=pattern, form="standard", **SMOOTH)
    points = position_m[:2] * tabulated._points_per_m[0, _LOS_STATE]
    state = sample(tabulated._fields[_LOS_STATE], points, np.zeros(20_000))
    return tabulated.rsrp_dbm(position_m)[0] - exact_dbm(model, position_m, state[:, 0], pattern)


def shadowing_db(position_m, model="UMa", **settings):
    """(sites, places)"""
    rough, smooth = channel(model, 12, **settings), channel(model, 12, **settings | SMOOTH)
    return rough.rsrp_dbm(position_m) - smooth.rsrp_dbm(position_m)


def scattered(height_m=1.5):
    return np.vstack([np.random.default_rng(2).uniform(-3000, 3000, (2, 20_000)), np.full(20_000, height_m)])


@pytest.mark.parametrize("model", MAST_M)
@pytest.mark.parametrize("band", ["street", "ground", "aerial"])
def test_the_table_is_within_half_a_db_rms_of_the_formulas(model, band):
    span_m = {"street": (1.5, 1.5), "ground": (1.5, GROUND_TO_M[model]), "aerial": (GROUND_TO_M[model], 300)}[band]
    error_db = table_error_db(model, np.random.default_rng(3).uniform(*span_m, 20_000))
    rms_db = np.sqrt(np.mean(error_db**2))
    print(f"{model} {band}: RMS {rms_db:.3f} dB, largest {np.abs(error_db).max():.2f} dB")
    assert rms_db < 0.5


@pytest.mark.parametrize("model", MAST_M)
def test_the_table_holds_just_above_the_ground_and_on_both_sides_of_each_change_of_formula(model):
    for height_m in 1.7, 2, 3, 10, 10.1, 22.5, 22.6, 40, 40.1, 100, 100.1, 300:
        assert np.sqrt(np.mean(table_error_db(model, height_m) ** 2)) < 0.5, height_m


def test_rsrp_on_boresight_matches_a_hand_calculation():
    # 14.96 dBm per resource element + 14.94 dBi - 110.02 dB
    level_dbm = channel(pattern="sector", ground_los="never", **SMOOTH).rsrp_dbm(np.array([[200], [0], [1.5]]))
    assert level_dbm.item() == approx(-80.13, abs=0.1)


@pytest.mark.parametrize(
    ("model", "settings", "sigma_db", "decorrelation_m"),
    [
        ("UMa", {"ground_los": "never"}, 6, 50),
        ("UMa", {"ground_los": "always"}, 4, 37),
        ("UMi", {"ground_los": "never"}, 7.82, 13),
        ("RMa", {"ground_los": "never"}, 8, 120),
        ("UMa", {"ground_los": "never", "shadowing_db": 8, "decorrelation_m": 25}, 8, 25),
    ],
)
def test_shadowing_is_gaussian_and_decorrelates_exponentially(model, settings, sigma_db, decorrelation_m):
    here = shadowing_db(scattered(), model, **settings).ravel()
    assert here.mean() == approx(0, abs=0.06 * sigma_db)
    assert here.std() == approx(sigma_db, rel=0.03)
    assert np.mean(np.abs(here) < sigma_db) == approx(0.683, abs=0.02)
    for distances in 0.5, 1, 2, 5:
        there = shadowing_db(scattered() + places(distances * decorrelation_m, 0), model, **settings).ravel()
        # Interpolation smooths the field, which raises its correlation by up to 0.05.
        assert np.corrcoef(here, there)[0, 1] == approx(np.exp(-distances), abs=0.06)


@pytest.mark.parametrize("correlation", [0, 0.5])
def test_sites_are_correlated_as_set(correlation):
    values = shadowing_db(scattered(), ground_los="never", site_correlation=correlation)
    assert np.corrcoef(values)[np.triu_indices(12, 1)].mean() == approx(correlation, abs=0.04)
    assert values.std() == approx(6, rel=0.04)


def test_aerial_shadowing_has_its_own_spread_and_no_correlation_between_sites():
    values = shadowing_db(scattered(150), ground_los="never", site_correlation=0.5)
    assert values.std() == approx(4.64 * np.exp(-0.0066 * 150), rel=0.03)
    assert np.corrcoef(values)[np.triu_indices(12, 1)].mean() == approx(0, abs=0.04)


def test_the_sectors_of_a_site_share_shadowing_and_los_state():
    scenario = load_scenario("hex-macro", {"layout.sites": 1, "antenna.pattern": "omni"})
    first, second, third = ChannelMap(scenario).rsrp_dbm(scattered())
    assert (first == second).all() and (first == third).all()


@pytest.mark.parametrize(
    ("height_m", "distance_m", "probability"), [(1.5, 100, 0.3477), (1.5, 250, 0.0895), (50, 1000, 0.7721)]
)
def test_the_share_of_los_links_is_the_los_probability(height_m, distance_m, probability):
    values = propagation("UMa", 2.1, 25, height_m, distance_m)
    halfway_dbm = PER_RE_DBM - (values.los_db + values.nlos_db) / 2
    maps = [channel(sites=40, site_seed=seed, **SMOOTH) for seed in range(3)]
    in_sight = [each.rsrp_dbm(places(distance_m, height_m, 500)) > halfway_dbm for each in maps]
    # 120 sites with about pi x distance / 200 m independent places each: three standard errors.
    error = 3 * np.sqrt(probability * (1 - probability) / (120 * np.pi * distance_m / 200))
    assert np.mean(in_sight) == approx(probability, abs=error)


def test_a_listed_cell_without_an_azimuth_is_omni_among_sectors():
    cells = [{"id": 1, "x_m": 0, "y_m": 0}, {"id": 2, "x_m": 0, "y_m": 0, "azimuth_deg": 0}]
    settings = {"layout.kind": "listed", "layout.cells": cells}
    east_and_west_m = np.array([[200, -200], [0, 0], [1.5, 1.5]])
    mixed = ChannelMap(load_scenario("hex-macro", settings))
    all_omni = ChannelMap(load_scenario("hex-macro", settings | {"antenna.pattern": "omni"}))
    gain_db = mixed.rsrp_dbm(east_and_west_m) - all_omni.rsrp_dbm(east_and_west_m)
    by_cell = dict(zip(mixed.deployment.cells.id.tolist(), gain_db.tolist(), strict=True))
    assert by_cell[1] == [0, 0]
    assert by_cell[2][0] - by_cell[2][1] == approx(30, abs=0.2)
