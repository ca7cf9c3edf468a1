"""The rApp that carries out a scenario's `policies`."""

from ric.sdk import RApp
from ric_schemas.a1 import ScheduledPolicy

_LONGEST_SLEEP_MS = 500
"""On the wall clock, the run's time is corrected whenever O1 data arrives."""


class PolicySchedule(RApp):
    """Puts and deletes A1 policies at set times. It runs by itself when a scenario lists policies."""

    class Controls(RApp.Controls):
        policies: tuple[ScheduledPolicy, ...] = ()

    controls: Controls
    priority = -1000
    """After other rApps, which may have types to register."""

    async def on_start(self) -> None:
        policies = self.controls.policies
        steps = [(each.until_s, False, each) for each in policies if each.until_s is not None]
        steps += [(each.at_s, True, each) for each in policies]
        in_force = {}
        for time_s, put, policy in sorted(steps, key=lambda step: step[:2]):
            while (wait_ms := round(1000 * time_s) - self.now_ms) > 0:
                await self.sleep(min(wait_ms, _LONGEST_SLEEP_MS))
            key = policy.type, policy.id
            if put:
                in_force[key] = policy
                await self.a1.put_policy(*key, policy.body)
            elif in_force[key] is policy:
                await self.a1.delete_policy(*key)
