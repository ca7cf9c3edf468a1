"""Runs the live platform for a while, and reports lost indications and each process's memory.

python examples/soak.py [MINUTES] [UES]        (needs psutil)
"""

import sys
import time

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

import riclab

minutes = float(sys.argv[1]) if sys.argv[1:] else 10
ues = int(sys.argv[2]) if sys.argv[2:] else 1000
ports = {"ric_port": 0, "a1_port": 0, "http_port": 0, "mqtt_port": 0}
apps = ["load-balance", __file__.replace("soak.py", "adaptive_margin.py")]

with riclab.up("hex-macro", apps, settings={"ues.count": ues}, log_level="error", **ports) as platform:
    processes = {name: psutil.Process(pid) for name, pid in platform.pids.items()}
    print("minute", *processes, "indications", "dropped", sep="\t")
    for step in range(1, 11):
        time.sleep(6 * minutes)
        metrics = text_string_to_metric_families(httpx.get(f"{platform.http_url}/metrics", trust_env=False).text)
        samples = [sample for family in metrics for sample in family.samples]
        indications = sum(each.value for each in samples if each.labels.get("type") == "RIC_INDICATION")
        dropped = sum(each.value for each in samples if "dropped" in each.name)
        megabytes = (f"{process.memory_info().rss / 1e6:.1f}" for process in processes.values())
        print(f"{step * minutes / 10:g}", *megabytes, f"{indications:.0f}", f"{dropped:.0f}", sep="\t", flush=True)
