"""The rApp that passes flight plans and position fixes from O1 on to the xApp, as A1 enrichment information."""

import math

from ric.sdk import O1Data, PolicyError, RApp
from ric_schemas.flights import FLIGHTS_JOB, Briefing, Flight

AIRBORNE_M = 15.0


class FlightDesk(RApp):
    async def on_period(self, data: O1Data) -> None:
        try:
            await self.a1.put_enrichment(FLIGHTS_JOB, briefing(data).model_dump(exclude_none=True))
        except PolicyError as error:
            # The next briefing replaces a lost one, and the xApp notices when none comes.
            self.logger.warning("the flight plans were not delivered: %s", error)


def briefing(data: O1Data) -> Briefing:
    """The UEs that have a plan. Where no UE is known to be on the ground, also those that have none."""
    plans = {plan.ue_id: plan for plan in data.flight_plans}
    positions, velocities = data.history.position_m[-1], data.history.velocity_m_s[-1]
    mixed = (positions[:, 2] < AIRBORNE_M).any()
    flights = [
        Flight(ue_id=ue, plan=plans.get(ue), position_m=_known(position), velocity_m_s=_known(velocity))
        for ue, position, velocity in zip(data.ue_id.tolist(), positions.tolist(), velocities.tolist(), strict=True)
        if ue in plans or not mixed
    ]
    return Briefing(time_ms=int(data.history.sample_ms[-1]), flights=tuple(flights))


def _known(vector: list[float]) -> tuple[float, float, float] | None:
    """A recording may lack heights. Its plan then lies at height 0 too."""
    x, y, z = vector
    return None if math.isnan(x + y) else (x, y, 0.0 if math.isnan(z) else z)
