"""An xApp that only listens, to KPM reports.

riclab run --app a3 --app examples/cell_load.py
"""

from ric.sdk import KpmReport, XApp


class CellLoad(XApp):
    """Prints the mean number of UEs in each cell, every second."""

    async def on_start(self) -> None:
        await self.kpm.subscribe_cells(self.show, ["RRC.ConnMean"], period_ms=1000)

    def show(self, report: KpmReport) -> None:
        loads = sorted((row.cell, row.values["RRC.ConnMean"]) for row in report)
        print(f"{report.time_ms / 1000:g} s:", *(f"{cell}={ues:.1f}" for cell, ues in loads), flush=True)
