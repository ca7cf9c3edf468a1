import subprocess
import sys

from e2sim.ran.network import Network
from e2sim.ran.radio import ModelRadio
from e2sim.reporters import MeasurementReporter
from e2sim.scenario_files import load_scenario
from ric_schemas.message import encode_payload
from ric_schemas.rc import MeasurementDefinition, MeasurementMessage

COUNT_COMPILATIONS = """
import gc
from numba.core.dispatcher import Dispatcher
from ric.sdk.loading import AppSpec
from riclab.planning import plan
from riclab.runs import local
from riclab.runs import components

def loaded():
    return {(each.__name__, len(each.overloads)) for each in gc.get_objects() if isinstance(each, Dispatcher)}

job = plan("hex-macro", {"ues.count": 30, "layout.sites": 3}, None, apps=[AppSpec("load-balance")])
simulator = components.build_simulator(job, o1=True)
before = loaded()
components.build_simulator = lambda *_: simulator
assert local.run_here(job).kpis.handovers
print(sorted(loaded() - before))
"""


def test_every_kernel_is_loaded_before_the_first_tick():
    """On the wall clock a node that is busy compiling falls silent, and the RIC drops it."""
    done = subprocess.run([sys.executable, "-c", COUNT_COMPILATIONS], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr


def test_a_measurement_report_would_pass_the_validation_that_it_is_spared():
    scenario = load_scenario("urban-ring", {"ues.count": 5})
    network = Network(scenario, ModelRadio(scenario, 0))
    reporter = MeasurementReporter(network, network.gnbs[0], None, MeasurementDefinition())
    network.tick()

    report = reporter.report()

    assert not report.ue_id.flags.writeable
    assert not report.neighbour_rsrp_dbm.flags.writeable
    assert encode_payload(report) == encode_payload(MeasurementMessage(**vars(report)))
