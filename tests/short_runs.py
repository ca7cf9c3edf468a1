"""Short lockstep runs with throwaway apps, for tests of the whole loop."""

from pathlib import Path

import riclab
from ric.sdk import XApp

EXAMPLES = Path(__file__).parents[1] / "examples"
MARGIN = str(EXAMPLES / "margin.py")
SHORT = {"duration_s": 4, "warmup_s": 1}


def short_run(*apps, scenario="urban-ring", settings=(), **options):
    return riclab.run(scenario, apps, settings=SHORT | dict(settings), **options)


def app_class(name="Probe", priority=0, **methods):
    """`on_report`, if given, is subscribed to measurements."""

    async def on_start(self):
        await self.rc.subscribe_measurements(self.on_report, period_ms=100)

    return type(name, (XApp,), {"on_start": on_start, "priority": priority, **methods})
