"""`--record` on the wall clock."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ric.core import Ric
from ric.transport import mqtt
from ric_schemas.errors import InputError, RunError
from ric_schemas.o1 import MQTT_TOPIC
from riclab.outputs import check_output
from riclab.traces.format import Header, PlainEntry, RecordPlan
from riclab.traces.recorder import FLUSH_EVERY_S, RecordingFile
from riclab.traces.sources import partial_path
from riclab.traces.tap import Tap

log = logging.getLogger("riclab")


def live_arguments(plan: RecordPlan, folder: Path) -> list[str]:
    """For `serve ric`, which never overwrites: a file that the user wants replaced is removed here."""
    header = folder / "recording.json"
    try:
        header.write_text(plan.header.model_dump_json(), encoding="utf-8")
        for old in (plan.path, partial_path(plan.path)) if plan.overwrite else ():
            old.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    return [f"--record={plan.path}", f"--record-header={header}"]


class LiveRecorder:
    """Records on the wall clock, where a full disk ends the recording and not the RIC.

    A RIC that finds its file taken, as after a restart, goes on in NAME-2.mcap, NAME-3.mcap and so on.
    """

    def __init__(self, ric: Ric, speed: float, path: Path, header_file: Path | None, broker_url: str) -> None:
        self._broker = mqtt.Broker.parse(broker_url)
        check_output(path, overwrite=True)
        header = Header.model_validate_json(header_file.read_bytes()) if header_file else Header(name="", origin="up")
        paths = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in count(1))
        free = next(each for each in paths if not (each.exists() or partial_path(each).exists()))
        self._file = RecordingFile(free, header, overwrite=False)
        self._speed, self._failed = speed, False
        self.hub = Tap(ric, self._write)
        log.log(logging.INFO if free == path else logging.WARNING, "recording to %s", free)

    async def run(self) -> None:
        """Until cancelled, which completes the file."""
        listening = asyncio.create_task(mqtt.subscribe(self._broker, MQTT_TOPIC, self.hub.overhear))
        try:
            while not self._failed:
                await asyncio.sleep(FLUSH_EVERY_S)
                self.hub.flush()
                with self._surviving():
                    self._file.flush()
        finally:
            listening.cancel()
            self.hub.flush()
            if not self._failed:
                with self._surviving():
                    self._file.finish()
            self._failed = True
            self._file.close()

    def _write(self, entries: list[PlainEntry]) -> None:
        """The RIC's real time becomes the run's."""
        if not self._failed:
            with self._surviving():
                self._file.write([(round(entry[0] * self._speed), *entry[1:]) for entry in entries])

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except (RunError, InputError) as error:
            if not self._failed:
                log.error("%s", error)
            self._failed = True
