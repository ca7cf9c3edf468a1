"""The trends of TR 36.839, through the whole loop. Cyclists never stop, so they keep the speed that they are given."""

from functools import cache

import pytest

import riclab


@cache
def kpis(speed_km_h, ttt_ms):
    settings = {"ues.modes": ["cyclist"], "ues.cyclist.speed_m_s": [speed_km_h / 3.6] * 2, "duration_s": 30}
    return riclab.run("hex-macro", f"a3:ttt_ms={ttt_ms}", settings=settings).kpis


def test_failures_rise_with_speed():
    slow, medium, fast = (kpis(speed_km_h, 160).handover_failure_pct for speed_km_h in (3, 30, 120))
    assert slow < medium < fast


@pytest.mark.parametrize("speed_km_h", [30, 120])
def test_failures_rise_and_ping_pongs_fall_with_time_to_trigger(speed_km_h):
    short, medium, long = (kpis(speed_km_h, ttt_ms) for ttt_ms in (0, 160, 480))
    assert short.handover_failure_pct < medium.handover_failure_pct < long.handover_failure_pct
    assert short.ping_pong_pct > medium.ping_pong_pct > long.ping_pong_pct
