"""Prints the SDL's calls per second: python tests/ric/sdl/measure.py [REDIS_URL]"""

import statistics
import sys
import tempfile
import time

from ric.sdl import open_sdl

NAMESPACE = "riclab-measure"
VALUE = {"cell": 17, "rsrp_dbm": -80.5, "handovers": 3}
KEYS = [f"ue/{number}" for number in range(5000)]


def per_second(call):
    rates = []
    for turn in range(5):
        start = time.perf_counter()
        for key in KEYS:
            call(key, turn)
        rates.append(len(KEYS) / (time.perf_counter() - start))
    return statistics.median(rates)


def measure(name, location):
    sdl = open_sdl(location)
    # SQLite skips a write that changes nothing, so each turn stores another value.
    sets = per_second(lambda key, turn: sdl.set(NAMESPACE, key, VALUE | {"handovers": turn}))
    gets = per_second(lambda key, turn: sdl.get(NAMESPACE, key))
    print(f"{name:8} {gets:9,.0f} get/s {sets:9,.0f} set/s")
    for key in KEYS:
        sdl.delete(NAMESPACE, key)
    sdl.close()


if __name__ == "__main__":
    measure("memory", None)
    with tempfile.TemporaryDirectory() as folder:
        measure("SQLite", f"{folder}/sdl.sqlite")
    for url in sys.argv[1:]:
        measure("Redis", url)
