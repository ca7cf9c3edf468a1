"""A log as the messages that one node would have sent."""

import heapq
from collections.abc import Callable, Iterator
from itertools import pairwise
from operator import itemgetter
from typing import Any

import msgpack
import numpy as np
import polars as pl
from numpy.typing import NDArray

from ric_schemas import e2ap, kpm, rc
from ric_schemas import message_types as mt
from ric_schemas.columns import to_wire
from ric_schemas.identifiers import NO_CELL
from ric_schemas.message import Message
from riclab.traces.format import LOG_ROWS, NODE, RIC, Entry, LogRows
from riclab.traces.log import NOBODY, POSITION, UNKNOWN_CELL, Log

NAME = "gnb_001_001_00000001"
MAX_NEIGHBOURS = 64
ROWS_AT_ONCE = 20_000

_SENDER, _TO_RIC = NODE + NAME, (RIC,)
_KPM_FUNCTION_ID = 2
_LEVELS, _COUNTERS = 1, 2
"""The ids of the two subscriptions."""


def log_entries(log: Log) -> Iterator[Entry]:
    names = () if log.kpm is None else tuple(log.kpm.columns[3:])
    on_cells = log.rows["ue"][0] == NOBODY
    yield from _set_up(log, names)

    streams = [_rows(log)]
    if log.kpm is not None:
        measurements = tuple(kpm.Measurement(name=name) for name in names)
        definition = kpm.KpmDefinition(style=1 if on_cells else 4, measurements=measurements)
        yield from _subscribe(_COUNTERS, _KPM_FUNCTION_ID, definition)
        streams.append(_indications(_COUNTERS, _kpm(log.kpm, on_cells)))
    if log.levels.height:
        most = log.levels.group_by("ms", "ue").len().select(pl.col("len").max()).item()
        width = min(most, MAX_NEIGHBOURS)
        yield from _subscribe(_LEVELS, e2ap.RC_FUNCTION.id, rc.MeasurementDefinition(neighbours=width))
        streams.append(_indications(_LEVELS, _measurements(log, width)))
    yield from heapq.merge(*streams, key=itemgetter(0))


def kpm_function(function_id: int, measurements: tuple[str, ...] = ()) -> e2ap.RanFunction:
    styles = tuple(
        e2ap.Style(service="report", style=style, name=name, measurements=measurements)
        for style, name in kpm.STYLE_NAMES.items()
    )
    return e2ap.RanFunction(id=function_id, short_name=kpm.SHORT_NAME, oid=kpm.OID, styles=styles)


def _set_up(log: Log, measurements: tuple[str, ...]) -> Iterator[Entry]:
    pcis = log.pcis | ({UNKNOWN_CELL: 0} if (log.rows["cell"] == UNKNOWN_CELL).any() else {})
    functions = kpm_function(_KPM_FUNCTION_ID, measurements), e2ap.RC_FUNCTION
    cells = tuple(e2ap.Cell(id=cell, pci=pci) for cell, pci in pcis.items())
    setup = e2ap.SetupRequest(plmn="00101", gnb_id=1, ran_functions=functions, cells=cells)
    accepted = e2ap.SetupResponse(ran_functions_accepted=tuple(function.id for function in functions))
    yield Entry(0, _SENDER, _TO_RIC, Message(mt.RIC_E2_SETUP_REQ, setup, NAME))
    yield Entry(0, RIC, (_SENDER,), Message(mt.RIC_E2_SETUP_RESP, accepted, NAME))


def _subscribe(subscription_id: int, function_id: int, definition: e2ap.ActionDefinition) -> Iterator[Entry]:
    request = e2ap.SubscriptionRequest(ran_function_id=function_id, actions=(e2ap.Action(definition=definition),))
    message = Message(mt.RIC_SUB_REQ, request, NAME, subscription_id, subscription_id)
    yield Entry(0, RIC, (_SENDER,), message)
    yield Entry(0, _SENDER, _TO_RIC, message.reply(mt.RIC_SUB_RESP, e2ap.SubscriptionResponse(actions_admitted=(1,))))


def _rows(log: Log) -> Iterator[Entry]:
    for part in log.rows.iter_slices(ROWS_AT_ONCE):
        columns = (part[name].to_numpy() for name in ("ms", "ue", "key", "rsrp_dbm", "sinr_db"))
        rows = LogRows(**dict(zip(LogRows.model_fields, (*columns, part.select(POSITION).to_numpy()), strict=True)))
        yield Entry(part["ms"][0], _SENDER, (), Message(LOG_ROWS, rows, NAME))


_Part = tuple[NDArray[np.int64], e2ap.IndicationMessage]
"""Many instants as one message, and the time of each of its rows."""


def _kpm(frame: pl.DataFrame, on_cells: bool) -> Iterator[_Part]:
    for part in _whole_instants(frame, "#ms"):
        time_ms, ue_id, cell, *values = (column.to_numpy() for column in part)
        named = dict(zip(part.columns[3:], values, strict=True))
        yield (
            time_ms,
            kpm.KpmMessage(collect_start_ms=time_ms, cell=cell, ue_id=None if on_cells else ue_id, values=named),
        )


def _measurements(log: Log, width: int) -> Iterator[_Part]:
    """A UE is in the report of an instant once, on the cell of its last row then."""
    level_ms = log.levels["ms"].to_numpy()
    for rows in _whole_instants(log.rows.select("ms", "ue", "cell", "sinr_db"), "ms"):
        rows = rows.unique(["ms", "ue"], keep="last", maintain_order=True).with_row_index("row")
        first, end = np.searchsorted(level_ms, [rows["ms"][0], rows["ms"][-1] + 1]).tolist()
        levels = log.levels[first:end].join(rows.select("ms", "ue", "row", serving="cell"), on=["ms", "ue"])
        is_serving = pl.col("cell") == pl.col("serving")
        own = levels.filter(is_serving)
        others = levels.filter(~is_serving).sort("row", -pl.col("rsrp_dbm"), "cell")
        row = others["row"].to_numpy()
        others = others.with_columns(rank=np.arange(len(row)) - np.searchsorted(row, row)).filter(
            pl.col("rank") < width
        )

        shape = rows.height, width
        message = rc.MeasurementMessage(
            ue_id=rows["ue"].to_numpy(),
            serving_cell=rows["cell"].to_numpy(),
            serving_rsrp_dbm=_scattered(own, "rsrp_dbm", shape[:1]),
            serving_rsrq_db=_scattered(own, "rsrq_db", shape[:1]),
            serving_sinr_db=rows["sinr_db"].to_numpy(),
            neighbour_cell=_scattered(others, "cell", shape, NO_CELL),
            neighbour_rsrp_dbm=_scattered(others, "rsrp_dbm", shape),
            neighbour_rsrq_db=_scattered(others, "rsrq_db", shape),
        )
        yield rows["ms"].to_numpy(), message


def _scattered(levels: pl.DataFrame, name: str, shape: tuple[int, ...], padding: float = np.nan) -> NDArray[Any]:
    values = levels[name].to_numpy()
    result = np.full(shape, padding, values.dtype)
    result[tuple(levels[axis].to_numpy() for axis in ("row", "rank")[: len(shape)])] = values
    return result


def _whole_instants(frame: pl.DataFrame, time: str) -> Iterator[pl.DataFrame]:
    time_ms = frame[time].to_numpy()
    starts = np.unique(np.searchsorted(time_ms, time_ms[::ROWS_AT_ONCE])).tolist()
    return (frame[start:end] for start, end in pairwise([*starts, frame.height]))


def _indications(subscription_id: int, parts: Iterator[_Part]) -> Iterator[Entry]:
    """One for each instant. Making a model of each would take five times as long as this."""
    pack = msgpack.Packer().pack
    sent = 0
    for time_ms, whole in parts:
        columns: list[tuple[dict[str, Any], list[int], memoryview, int]] = []
        message = _on_the_wire(vars(whole), columns.append)
        indication = {"action_id": 1, "sequence_number": 0, "type": "report", "message": message}
        starts = np.flatnonzero(np.diff(time_ms, prepend=-1))
        bounds = pairwise([*starts.tolist(), len(time_ms)])
        for now_ms, (start, end) in zip(time_ms[starts].tolist(), bounds, strict=True):
            for wire, shape, data, row_bytes in columns:
                shape[0], wire["data"] = end - start, data[start * row_bytes : end * row_bytes]
            indication["sequence_number"] = sent % 2**16
            sent += 1
            payload = pack(indication)
            yield Entry(now_ms, _SENDER, _TO_RIC, Message(mt.RIC_INDICATION, payload, NAME, subscription_id, 0, now_ms))


def _on_the_wire(value: Any, note_column: Callable[[Any], None]) -> Any:
    if isinstance(value, np.ndarray):
        wire = to_wire(value) | {"shape": (shape := list(value.shape))}
        note_column((wire, shape, memoryview(value.tobytes()), value.nbytes // len(value)))
        return wire
    return {key: _on_the_wire(inner, note_column) for key, inner in value.items()} if type(value) is dict else value
