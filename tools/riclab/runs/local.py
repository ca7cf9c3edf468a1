"""Builds the parts of a run, and runs them together in this process."""

from typing import TYPE_CHECKING

from ric.core import Ric
from ric.sdk.host import XAppHost
from ric.transport.lockstep import Conductor, LocalLink
from ric.transport.watchdog import lockstep_loop, run_watched
from ric_schemas.session import Welcome
from riclab.results import AppUsage, RunResult
from riclab.runs.job import Job, cast_apps

if TYPE_CHECKING:
    from e2sim.simulator import Simulator


def build_simulator(job: Job, endless: bool = False) -> "Simulator":
    from e2sim.ran.network import Network
    from e2sim.ran.radio import ModelRadio, RecordedRadio
    from e2sim.simulator import Simulator

    radio = RecordedRadio(job.recording) if job.recording else ModelRadio(job.scenario, job.seed)
    return Simulator(Network(job.scenario, radio, endless))


def usage(host: XAppHost, link: LocalLink) -> AppUsage:
    return AppUsage(name=host.name, compute_s=link.compute_s, controls=host.rc.requested, refused=host.rc.refused)


def run_here(job: Job) -> RunResult:
    hosts = [XAppHost(app, job.seed) for _, app in cast_apps(job.apps)]
    simulator = build_simulator(job)
    with lockstep_loop() as loop:
        links = [LocalLink(host, loop) for host in hosts]
        conductor = Conductor(Ric(Welcome(lockstep=True)), [LocalLink(simulator, loop), *links])
        run_watched(loop, conductor.run(job.end_ms), links, job.app_timeout_s)
    return job.result(simulator.score(), list(map(usage, hosts, links)))
