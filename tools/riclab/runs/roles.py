"""What a worker process can be asked to do: a whole run, or one part of a run over ZeroMQ."""

from dataclasses import replace

from pydantic import validate_call

from ric.core import Ric
from ric.sdk.host import XAppHost
from ric.sdk.loading import AppSpec, configure
from ric.transport import sockets
from ric.transport.endpoint import Endpoint
from ric.transport.lockstep import Conductor, LocalLink
from ric.transport.watchdog import lockstep_loop, run_watched
from ric.transport.zmq_lockstep import accept, follow
from ric_schemas.kpis import Score
from ric_schemas.session import Welcome
from riclab.results import AppUsage, RunResult
from riclab.runs.job import Job
from riclab.runs.local import build_simulator, run_here, usage


class Roles:
    _listening: sockets.Socket

    @validate_call
    def whole_run(self, job: Job) -> RunResult:
        return run_here(job)

    def listen(self) -> str:
        self._listening, address = sockets.listen(sockets.Address(port=0))
        return str(address)

    def ric(self, labels: dict[str, str], end_ms: int) -> None:
        """Conduct the endpoints that have these identities, in this order."""
        with self._listening as socket, lockstep_loop() as loop:
            links = accept(socket, {identity.encode(): label for identity, label in labels.items()})
            loop.run_until_complete(Conductor(Ric(Welcome(lockstep=True)), links).run(end_ms))
            for link in links:
                link.finish()

    @validate_call
    def simulator(self, job: Job, address: str, identity: str) -> Score:
        simulator = build_simulator(job)
        _follow(simulator, address, identity, job.app_timeout_s)
        return simulator.score()

    @validate_call
    def app(self, job: Job, spec: AppSpec, name: str, address: str, identity: str) -> AppUsage:
        host = XAppHost(replace(configure(spec), name=name), job.seed)
        return usage(host, _follow(host, address, identity, job.app_timeout_s))


def _follow(endpoint: Endpoint, address: str, identity: str, timeout_s: float) -> LocalLink:
    with sockets.dial(sockets.Address.parse(address), identity=identity.encode()) as socket, lockstep_loop() as loop:
        link = LocalLink(endpoint, loop)
        run_watched(loop, follow(socket, link), [link] if isinstance(endpoint, XAppHost) else [], timeout_s)
    return link
