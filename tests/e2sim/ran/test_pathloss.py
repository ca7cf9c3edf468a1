import csv
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from e2sim.ran.pathloss import propagation


@pytest.mark.parametrize("model", ["UMa", "UMi", "RMa"])
def test_ground_path_loss_matches_ns3(model):
    lines = Path(__file__).with_name("pathloss-vectors.csv").read_text().splitlines()
    rows = [row for row in csv.DictReader(line for line in lines if line[0] != "#") if row["scenario"] == model]
    assert len(rows) == 126
    for row in rows:
        values = propagation(model, *(float(row[key]) for key in ("fc_ghz", "h_bs_m", "h_ut_m", "d2d_m")))
        loss_db = values.los_db if row["condition"] == "LOS" else values.nlos_db
        assert loss_db == approx(float(row["pathloss_db"]), abs=0.01), row


# Worked by hand from TR 36.777 tables B-1 to B-3, at 2.1 GHz and 1,000 m.
@pytest.mark.parametrize(
    ("model", "mast_m", "height_m", "expected"),
    [
        ("UMa", 25, 50, (100.447, 123.712, 0.7721, 3.336, 6)),
        ("UMa", 25, 100, (100.471, 117.425, 0.8533, 2.398, 6)),
        ("UMi", 10, 100, (101.132, 122.893, 0.2544, 2, 8)),
        ("RMa", 35, 30, (102.610, 108.400, 0.9088, 3.659, 6)),
    ],
)
def test_aerial_values_match_hand_calculations(model, mast_m, height_m, expected):
    assert np.array(propagation(model, 2.1, mast_m, height_m, 1000)) == approx(expected, abs=0.001)


@pytest.mark.parametrize(
    ("model", "height_m", "distance_m", "expected"),
    [
        ("UMa", 1.5, 18, 1),
        ("UMa", 1.5, 50, 0.6494),
        ("UMa", 1.5, 100, 0.3477),
        ("UMa", 1.5, 250, 0.0895),
        ("UMa", 1.5, 500, 0.0363),
        ("UMa", 22.5, 100, 0.5543),
        ("UMa", 101, 4000, 1),
        ("UMi", 1.5, 36, 0.6839),
        ("RMa", 1.5, 1010, 0.3679),
        ("RMa", 41, 9000, 1),
    ],
)
def test_los_probability_matches_hand_calculations(model, height_m, distance_m, expected):
    assert propagation(model, 2.1, 25, height_m, distance_m).los_probability == approx(expected, abs=0.0001)


def test_rural_los_shadowing_widens_beyond_the_breakpoint():
    # 2 pi x 35 x 1.5 x 7 = 2,309 m
    assert propagation("RMa", 2.1, 35, 1.5, [2300, 2320]).los_sigma_db.tolist() == [4, 6]


def test_a_ue_under_the_mast_counts_as_ten_metres_away():
    assert propagation("UMa", 2.1, 25, 25, 0) == propagation("UMa", 2.1, 25, 25, 10)
