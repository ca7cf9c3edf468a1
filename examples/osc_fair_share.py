"""An xApp in the API of srsRAN's oran-sc-ric: it caps the busiest UE, and shows what every UE gets.

riclab up srsran-lab
riclab osc examples/osc_fair_share.py --cap 25
"""

import argparse
import signal

from lib.xAppBase import xAppBase

THROUGHPUT = "DRB.UEThpDl"


class FairShare(xAppBase):
    def __init__(self, cap_pct):
        super().__init__()
        self.cap_pct = cap_pct
        self.capped = None

    @xAppBase.start_function
    def watch(self, node, ue_ids):
        self.e2sm_kpm.subscribe_report_service_style_5(node, 1000, ue_ids, [THROUGHPUT], 1000, self.on_report)

    def on_report(self, node, subscription_id, header, message):
        reports = self.e2sm_kpm.extract_meas_data(message)["ueMeasData"]
        kbps = {ue: report["measData"][THROUGHPUT][0] for ue, report in reports.items()}
        print("  ".join(f"UE {ue}: {rate / 1000:5.1f} Mbit/s" for ue, rate in kbps.items()))
        if self.capped is None and kbps:
            self.capped = max(kbps, key=kbps.get)
            self.e2sm_rc.control_slice_level_prb_quota(node, self.capped, 0, self.cap_pct, 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--node", default="gnbd_001_001_00019b_0")
    parser.add_argument("--ues", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--cap", type=int, default=25, help="percent of its cell's PRBs")
    options = parser.parse_args()

    app = FairShare(options.cap)
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, app.signal_handler)
    app.watch(options.node, options.ues)
