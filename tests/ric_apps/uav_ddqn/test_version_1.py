"""A map and a network as release 0.1.0 wrote them. They must always open, and are never regenerated."""

from pathlib import Path

import riclab

SAVED = Path(__file__).with_name("version-1")


def test_a_saved_map_and_network_steer_uavs_at_their_site():
    app = riclab.AppSpec("uav-ddqn", {"model": SAVED / "map.npz", "network": SAVED / "network.onnx"})
    result = riclab.run("uav-city", [app], settings={"layout.sites": 1, "ues.count": 4, "duration_s": 2})
    assert result.fallback_pct < 50
