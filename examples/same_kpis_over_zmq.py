"""Runs one seed in a single process, then as three processes over ZeroMQ, and compares the KPIs."""

import sys

import riclab

here = riclab.run("urban-ring", "a3", seed=0)
spread = riclab.run("urban-ring", "a3", seed=0, transport="zmq")

for label, result in ("One process", here), ("Three processes", spread):
    print(f"{label:16} {result.kpis.throughput_mbps!r} Mbit/s, {result.kpis.handovers} handovers")
if (here.kpis, here.by_mode) != (spread.kpis, spread.by_mode):
    sys.exit("The KPIs differ.")
print("With simulator, RIC and app as ZeroMQ processes, every KPI of seed 0 is identical.")
