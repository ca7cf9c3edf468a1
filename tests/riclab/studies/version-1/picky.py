from ric.sdk import XApp


class Picky(XApp):
    class Controls(XApp.Controls):
        fail_below: float = 0

    async def on_start(self):
        if self.rng.random() < self.controls.fail_below:
            raise SystemExit("unlucky")
