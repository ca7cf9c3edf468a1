"""Picks the entries that a replay plays, and says when."""

from collections.abc import Iterator
from typing import NamedTuple

from ric_schemas import message_types as mt
from ric_schemas.errors import InputError
from ric_schemas.message import Message
from riclab.replays.nodes import unseen_setup
from riclab.traces.format import LOG_ROWS, NODE, RIC, SDL_CHANGE, Entry, Trace

MAX_ENTRIES_AT_ONCE = 1_000_000

_REPORTS = {mt.RIC_INDICATION, mt.RICLAB_O1_DATA}
_LASTING = {
    mt.RIC_E2_SETUP_REQ,
    mt.RAN_E2_RESET_REQ,
    mt.RIC_SUB_REQ,
    mt.RIC_SUB_DEL_REQ,
    mt.RICLAB_REGISTER_REQ,
    mt.RICLAB_A1_REQ,
    mt.A1_POLICY_REQ,
    mt.A1_EI_DATA_DELIVERY,
    SDL_CHANGE,
}
"""What still has an effect when a window begins."""


class Cue(NamedTuple):
    time_ms: int
    entry: Entry
    opening: bool = False
    """It sets the scene, before the apps start."""


def pause(time_ms: int) -> Cue:
    """Lets every app finish what it is doing."""
    return Cue(time_ms, Entry(time_ms, RIC, (), Message(mt.RICLAB_STEP)))


def instants(trace: Trace, start_ms: int, end_ms: int) -> Iterator[list[Cue]]:
    """The cues, by time in the trace. The last instant of a recording that was cut off may be half of one."""
    instant: list[Cue] = []
    for cue in _cues(trace, start_ms, end_ms):
        if instant and cue.entry.time_ms != instant[0].entry.time_ms:
            yield instant
            instant = []
        instant.append(cue)
        if len(instant) > MAX_ENTRIES_AT_ONCE:
            raise InputError(f"{trace.path}: more than {MAX_ENTRIES_AT_ONCE:,} messages at {cue.time_ms} ms")
    if instant and not trace.cut_off:
        yield instant


def _cues(trace: Trace, start_ms: int, end_ms: int) -> Iterator[Cue]:
    # Outside lockstep, nodes join at any time. The apps start when those of the first report are there.
    before_reports = not trace.header.lockstep
    opening = before_reports or start_ms > 0
    nodes: set[str] = set()
    last_ms = 0
    for entry in trace.entries():
        last_ms, message = entry.time_ms, entry.message
        kind = message.type
        if last_ms > end_ms:
            break
        if kind == mt.RIC_E2_SETUP_REQ:
            nodes.add(message.node)
        elif message.node not in nodes and kind in (mt.RIC_INDICATION, mt.RIC_SUB_REQ) and not trace.header.lockstep:
            nodes.add(message.node)
            setup = Entry(last_ms, NODE + message.node, (RIC,), unseen_setup(message.node))
            yield from [Cue(start_ms, setup, True)] if opening else [Cue(last_ms, setup), pause(last_ms)]
        before_reports = before_reports and kind not in _REPORTS
        if opening and not (before_reports or last_ms < start_ms):
            opening = False
            yield pause(last_ms)
        if opening and kind in _LASTING:
            yield Cue(start_ms, entry, True)
        elif not opening and kind != LOG_ROWS:
            yield Cue(last_ms, entry)
    if last_ms < start_ms:
        raise InputError(f"{trace.path}: it ends at {last_ms / 1000:g} s, before the window begins")
