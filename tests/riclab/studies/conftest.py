import pytest

APP = """
import json
from pathlib import Path
from ric.sdk import XApp

class Mine(XApp):
    class Controls(XApp.Controls):
        extra_db: float = 0
        fail_below: float = 0

    async def on_start(self):
        from margins import MARGIN_DB

        bonus_db = json.loads(Path(__file__).with_name("bonus.json").read_text())
        self.margin_db = MARGIN_DB + bonus_db + self.controls.extra_db
        if self.rng.random() < self.controls.fail_below:
            raise RuntimeError("unlucky")
        await self.rc.subscribe_measurements(self.decide)

    def decide(self, report):
        better = report.neighbour_rsrp_dbm[:, 0] > report.serving_rsrp_dbm + self.margin_db
        self.rc.handover(report.ue_id[better], report.neighbour_cell[better, 0])
"""


@pytest.fixture
def app(tmp_path):
    """An app that draws on a module and a data file beside it."""
    folder = tmp_path / "project"
    folder.mkdir()
    for name, text in ("mine.py", APP), ("margins.py", "MARGIN_DB = 2"), ("bonus.json", "1"):
        (folder / name).write_text(text)
    return folder / "mine.py"
