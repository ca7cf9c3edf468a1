"""The rApp: it turns each second of O1 data into a ranking policy."""

from ric.sdk import O1Data, RApp
from ric_apps.ahc.advisor import Advisor
from ric_apps.ahc.controls import AhcControls
from ric_apps.ahc.networks import load_network, ranker_name
from ric_apps.ahc.ranking import MAX_UES, POLICY_ID, POLICY_TYPE, SCHEMA
from ric_apps.ahc.site_model import load_site


class CellRanker(RApp):
    """Classifies, forecasts and ranks. Without a site model it stays silent."""

    controls: AhcControls

    async def on_start(self) -> None:
        controls = self.controls
        self.advisor: Advisor | None = None
        self._warned: set[str] = set()
        if controls.model:
            ranker = load_network(ranker_name(controls.state), controls.networks) if controls.ppo else None
            self.advisor = Advisor(load_site(controls.model), controls, ranker)
        await self.a1.put_type(POLICY_TYPE, SCHEMA, description="Each UE's mobility mode and its ranked cells")

    async def on_period(self, data: O1Data) -> None:
        if self.advisor is None:
            return
        ranking, monitor = self.advisor.rank(data), self.advisor.monitor
        if not monitor.map_is_usable:
            self._warn_once("the radio map does not match the measurements, so forecasts are off; fit the model again")
        if len(data.ue_id) > MAX_UES:
            self._warn_once(f"only {MAX_UES:,} UEs are ranked; the fallback moves the others")
        if ranking:
            await self.a1.put_policy(POLICY_TYPE, POLICY_ID, ranking.to_policy() | {"monitoring": monitor.report()})

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.logger.warning(text)
