"""Plays a real RIC to a real E2 node: ASN.1 E2AP over SCTP, with nothing of riclab's own in it."""

import logging
import select
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from itertools import count
from time import monotonic
from typing import Any, NamedTuple

from ric_schemas import e2ap, kpm, rc
from ric_schemas import message_types as mt
from ric_schemas.errors import RunError
from ric_schemas.identifiers import NO_CELL
from ric_schemas.message import Refused
from riclab.conformance.checks import LOCAL, Failed, KitOptions, Skipped, TimedOut, Trial, expect
from riclab.e2ap import asn, envelope, kpm_messages, rc_controls, rc_messages, setups, subscriptions
from riclab.e2ap.accounting import Tally, Unsupported
from riclab.e2ap.asn import Value
from riclab.e2ap.envelope import Fields, Ie, OwnFields, Upkeep, from_items
from riclab.e2ap.identities import to_plmn
from riclab.e2ap.rc_messages import ServicePayload
from riclab.e2ap.real_nodes import RealNode
from riclab.e2ap.ue_ids import UeDirectory, UeIds
from riclab.e2ap.updates import NodeDescription
from riclab.real_e2 import sctp

log = logging.getLogger(__name__)

PERIOD_MS = 100
RETURN_S = 3.0
"""How long a node may take to connect again, before the kit takes it to be gone."""
NO_UE_S = 3.0
"""A node without UEs sends no reports of UEs. After so long, the kit takes it to have none."""
_PREFERRED_MEASUREMENTS = ("DRB.UEThpDl", "RRU.PrbTotDl", "RRC.ConnMean")
_SHOWN_CHARACTERS = 400
_MAX_KEPT = 10_000
"""Messages in one check."""


class Pdu(NamedTuple):
    """One E2AP message of the node's."""

    type: int
    fields: Fields
    arrived_s: float

    def __str__(self) -> str:
        return describe(self.type, self.fields)

    @property
    def payload(self) -> ServicePayload:
        return ServicePayload(self.fields[Ie.RICindicationHeader], self.fields[Ie.RICindicationMessage])

    def has(self, ids: Mapping[Ie, Value]) -> bool:
        return all(self.fields.get(ie) == value for ie, value in ids.items())


class Left(Failed):
    """The association has ended."""


class E2apBench:
    """One association serves every check, since few nodes connect twice. Each check deletes what it has subscribed."""

    def __init__(self, listener: socket.socket, is_allowed: Callable[[Any], bool], may_provoke: bool) -> None:
        self.trial = Trial(0)
        self.opening = b""
        """The node's first message."""
        self.received: list[Pdu] = []
        self.association: sctp.Association | None = None
        self._listener = listener
        self._is_allowed = is_allowed
        self._may_provoke = may_provoke
        self._is_given_up = False
        self._is_answered = False
        self._untaken: list[Pdu] = []
        self._request_ids = count(1)
        self._subscribed: list[Value] = []
        self._subscribed_earlier: list[Value] = []
        """The request ids of earlier checks, whose stray indications are no fault of this one."""
        self._transaction_ids = count(100)

    # The association

    def accept(self, wait_s: float) -> bool:
        """Wait for the node to connect and to send its first message. Returns whether it did."""
        self.close()
        deadline_s = monotonic() + wait_s
        while self.association is None and _is_readable(self._listener, deadline_s):
            connection, peer = self._listener.accept()
            if self._is_allowed(peer):
                self.association = sctp.Association(connection)
            else:
                connection.close()
        with suppress(sctp.Lost):
            while self.association and _is_readable(self.association.socket, deadline_s):
                if opening := self.association.receive():
                    self.opening = opening
                    self._is_answered = False
                    vars(self).pop("description", None)
                    vars(self).pop("real_node", None)
                    return True
        self.close()
        return False

    def begin(self, trial: Trial) -> "E2apBench":
        self.trial = trial
        self.received = []
        self._untaken = []
        self._subscribed_earlier = list(self._subscribed)
        if self.association is None and not self.accept(0 if self._is_given_up else RETURN_S):
            self._is_given_up = True
            raise Skipped("the node has left, and has not connected again")
        # A node whose Setup is unreadable fails each check that needs it, and says more in those of the Setup.
        with suppress(Failed):
            self._answer_setup()
        trial.sent.clear()
        return self

    def close(self) -> None:
        if self.association:
            self.association.socket.close()
            self.association = None

    def provoke(self) -> None:
        """Call this before sending what a correct RIC never sends."""
        if not self._may_provoke:
            raise Skipped("it sends a wrong message, which needs --provoke")

    # What the node has announced

    @property
    def setup_fields(self) -> Fields:
        expect(not envelope.is_version_1_setup(self.opening), "E2AP version 2 or later", "version 1")
        message_type, fields = _decode(self.opening)
        expect(message_type == mt.RIC_E2_SETUP_REQ, "E2setupRequest", describe(message_type, fields))
        return fields

    @cached_property
    def description(self) -> NodeDescription:
        try:
            return NodeDescription(setups.from_request(self.setup_fields)[1], self.setup_fields)
        except asn.MALFORMED as error:
            raise Failed("a Setup that can be used", asn.reason(error)) from None

    @cached_property
    def real_node(self) -> RealNode:
        return RealNode(self.description.setup, self.description.function_items, UeIds("", "", UeDirectory()))

    def function(self, short_name: str) -> e2ap.RanFunction:
        """Skips the check if the node has none of this name."""
        for function in self.description.setup.ran_functions:
            if function.short_name == short_name:
                return function
        raise Skipped(f"the node does not advertise {short_name}")

    def definition(self, short_name: str, layout: str) -> Value:
        """What a function says of itself."""
        number = self.function(short_name).id
        item = next(item for item in self.description.function_items if item["ranFunctionID"] == number)
        return decode_payload(layout, item["ranFunctionDefinition"], f"the definition of {short_name}")

    def kpm_report(self, style: kpm.Style, **keys: Any) -> kpm.KpmDefinition:
        """For two measurements at most, since some nodes cannot send long reports."""
        offered = next((each for each in self.function(kpm.SHORT_NAME).styles if each.style == style), None)
        if offered is None or not offered.measurements:
            raise Skipped(f"the node does not advertise KPM style {style}")
        names = [name for name in _PREFERRED_MEASUREMENTS if name in offered.measurements] or offered.measurements
        return kpm.KpmDefinition(style=style, measurements=tuple(kpm.Measurement(name=n) for n in names[:2]), **keys)

    def any_report(self) -> kpm.KpmDefinition:
        with suppress(Skipped):
            return self.kpm_report(1)
        return self.kpm_report(4)

    # Sending

    def send(self, message_type: int, fields: Mapping[Ie, Value]) -> None:
        self.trial.sent.append(describe(message_type, fields))
        self._write(envelope.encode(message_type, fields))

    def send_bytes(self, data: bytes) -> None:
        self.trial.sent.append(data.hex())
        self._write(data)

    def new_ids(self, function_id: int) -> OwnFields:
        """Some nodes tell requests apart by the requestor id alone, and some by the instance id."""
        number = next(self._request_ids)
        return {Ie.RICrequestID: {"ricRequestorID": number, "ricInstanceID": number}, Ie.RANfunctionID: function_id}

    def transaction(self, message_type: int, fields: Mapping[Ie, Value] | None = None) -> OwnFields:
        """Send a request that has a transaction id, and return that field."""
        ids: OwnFields = {Ie.TransactionID: next(self._transaction_ids) % 256}
        self.send(message_type, ids | dict(fields or {}))
        return ids

    def subscription(self, *definitions: e2ap.ActionDefinition, period_ms: int = PERIOD_MS) -> OwnFields:
        """The fields of a request, with new ids. Its actions count from 1."""
        first = definitions[0]
        function_id = self.function(kpm.SHORT_NAME if isinstance(first, e2ap.Opaque) else first.function).id
        actions = tuple(e2ap.Action(id=n, type="report", definition=each) for n, each in enumerate(definitions, 1))
        request = e2ap.SubscriptionRequest(ran_function_id=function_id, reporting_period_ms=period_ms, actions=actions)
        try:
            standard = self.real_node.subscription(request)
        except Refused as refusal:
            raise Skipped(refusal.detail) from None
        return self.new_ids(function_id) | subscriptions.to_request(standard, self._plmn, Tally())

    def request(self, subscription: OwnFields) -> Pdu:
        """Send a subscription request, and return the next answer to any. The check's end deletes the subscription."""
        self.send(mt.RIC_SUB_REQ, subscription)
        self._subscribed.append(subscription[Ie.RICrequestID])
        answer = self.take(mt.ANSWERS[mt.RIC_SUB_REQ])
        if answer.type == mt.RIC_SUB_RESP:
            self.trial.callback(self._clean_up, ids_of(subscription), answer, self.association)
        return answer

    def subscribe(self, subscription: OwnFields | None = None) -> OwnFields:
        """By default to any report. Returns the subscription's ids."""
        subscription = subscription or self.subscription(self.any_report())
        expect_type(self.request(subscription), mt.RIC_SUB_RESP)
        return ids_of(subscription)

    def delete(self, ids: OwnFields) -> Pdu:
        """Returns the next answer to any request for deletion."""
        self.send(mt.RIC_SUB_DEL_REQ, ids)
        return self.take(mt.ANSWERS[mt.RIC_SUB_DEL_REQ])

    def control(self, control: e2ap.ControlMessage) -> OwnFields:
        """The fields of a request for a control of one UE, with new ids. Skips the check if it is not on offer."""
        request = e2ap.ControlRequest(ran_function_id=self.function(rc.SHORT_NAME).id, message=control)
        try:
            payload = self.real_node.control(request, next(rc_controls.encode_control(control, self._plmn)))
        except Refused as refusal:
            raise Skipped(refusal.detail) from None
        return self.new_ids(request.ran_function_id) | {
            Ie.RICcontrolHeader: payload.header,
            Ie.RICcontrolMessage: payload.message,
            Ie.RICcontrolAckRequest: "ack",
        }

    # Receiving

    def take(self, types: Sequence[int], ids: Mapping[Ie, Value] | None = None, within_s: float | None = None) -> Pdu:
        """The oldest message of one of these types, and with these ids, that has not been taken."""
        awaited = " or ".join(map(envelope.name_of, types))
        deadline_s = monotonic() + (self.trial.timeout_s if within_s is None else within_s)
        searched = 0
        while True:
            for index, pdu in enumerate(self._untaken[searched:], searched):
                if pdu.type in types and pdu.has(ids or {}):
                    return self._untaken.pop(index)
            searched = len(self._untaken)
            left_s = self.trial.left_s(awaited, lambda: "".join(f"\n{pdu}" for pdu in self.received[-3:]))
            if monotonic() > deadline_s:
                raise TimedOut(awaited, "none")
            self._read(min(deadline_s, monotonic() + left_s))

    def indication(self, ids: Mapping[Ie, Value]) -> Pdu:
        return self.take([mt.RIC_INDICATION], ids)

    def first_report(self, definition: e2ap.ActionDefinition, period_ms: int = PERIOD_MS) -> Pdu:
        """Subscribe, and wait for an indication with any ids. Skips the check if that takes a UE and none comes."""
        self.subscribe(self.subscription(definition, period_ms=period_ms))
        if isinstance(definition, kpm.KpmDefinition) and definition.style == 1:
            return self.take([mt.RIC_INDICATION])
        try:
            return self.take([mt.RIC_INDICATION], within_s=NO_UE_S)
        except TimedOut:
            raise Skipped("the node reports no UE") from None

    def read_kpm(self, indication: Pdu, wanted: kpm.KpmDefinition) -> kpm.KpmMessage:
        try:
            return kpm_messages.decode_indication(indication.payload, wanted, PERIOD_MS, NO_CELL, 0, self.real_node.ues)
        except asn.MALFORMED as error:
            raise Failed("a KPM report that can be read", asn.reason(error)) from None

    def read_levels(self, indication: Pdu) -> rc.MeasurementMessage:
        cells_by_pci = {cell.pci: cell.id for cell in self.description.setup.cells}
        try:
            report = rc_messages.decode_indication(
                indication.payload, 8, cells_by_pci, Tally(), self.real_node.ues.number
            )
        except asn.MALFORMED as error:
            raise Failed("an RC report that can be read", asn.reason(error)) from None
        if not isinstance(report, rc.MeasurementMessage):
            raise Failed("an RC report of measurements", report.kind)
        return report

    def ues(self, number: int) -> list[int]:
        """So many of the node's UEs, which the kit can then name in requests."""
        wanted = self.kpm_report(4)
        found = self.read_kpm(self.first_report(wanted), wanted).ue_id
        distinct = [] if found is None else list(dict.fromkeys(found.tolist()))
        if len(distinct) < number:
            raise Skipped(f"the node reports fewer than {number} UEs")
        return distinct[:number]

    def listen(self, periods: int = 3) -> None:
        """Read what the node sends for some reporting periods."""
        deadline_s = monotonic() + periods * PERIOD_MS / 1000
        while monotonic() < deadline_s:
            self._read(deadline_s)

    def after(self, earlier: Pdu) -> list[Pdu]:
        return self.received[self.received.index(earlier) + 1 :]

    @property
    def _plmn(self) -> bytes:
        return to_plmn(self.description.setup.plmn)

    def _answer_setup(self) -> None:
        if self._is_answered:
            return
        setup = self.description.setup
        accepted = e2ap.SetupResponse(ran_functions_accepted=tuple(function.id for function in setup.ran_functions))
        response = setups.to_response(accepted, setup, setups.components_of(self.setup_fields))
        self.send(mt.RIC_E2_SETUP_RESP, {Ie.TransactionID: self.setup_fields.get(Ie.TransactionID, 0)} | response)
        self._is_answered = True

    def _clean_up(self, ids: OwnFields, admission: Pdu, association: sctp.Association | None) -> None:
        """Delete a subscription that still stands, with time of its own, since the check may have used up its."""
        has_ended = any(
            pdu.type == mt.RIC_E2_RESET_RESP or (pdu.type == mt.RIC_SUB_DEL_RESP and pdu.has(ids))
            for pdu in self.after(admission)
        )
        if has_ended or association is not self.association:
            return
        trial = self.trial
        self.trial = Trial(RETURN_S)
        with suppress(Failed):
            self.delete(ids)
        self.trial = trial

    def _write(self, data: bytes) -> None:
        with self._open_association() as association:
            association.send(data)

    def _read(self, deadline_s: float) -> None:
        with self._open_association() as association:
            data = association.receive()
            if data is None:
                _is_readable(association.socket, deadline_s)
                return
        expect(len(self.received) < _MAX_KEPT, f"fewer than {_MAX_KEPT} messages in one check", "more")
        pdu = Pdu(*_decode(data), monotonic())
        if pdu.type == mt.RIC_INDICATION and pdu.fields.get(Ie.RICrequestID) in self._subscribed_earlier:
            return
        self.received.append(pdu)
        self._untaken.append(pdu)
        self._answer_upkeep(pdu)

    def _answer_upkeep(self, request: Pdu) -> None:
        ids: OwnFields = {Ie.TransactionID: request.fields.get(Ie.TransactionID, 0)}
        match request.type:
            case Upkeep.SERVICE_UPDATE:
                self.send(Upkeep.SERVICE_UPDATE_ACK, ids | self.description.update_services(request.fields))
            case Upkeep.CONFIGURATION_UPDATE:
                self.send(Upkeep.CONFIGURATION_UPDATE_ACK, ids | self.description.update_configuration(request.fields))
            case mt.RIC_E2_RESET_REQ:
                self.send(mt.RAN_E2_RESET_RESP, ids)

    @contextmanager
    def _open_association(self) -> Iterator[sctp.Association]:
        if self.association is None:
            raise Left("the association stays open", "it has ended")
        try:
            yield self.association
        except sctp.Lost as lost:
            self.close()
            raise Left("the association stays open", lost) from None


@contextmanager
def reach(where: str, options: KitOptions) -> Iterator[Callable[[Trial], E2apBench]]:
    """Listen, and wait for a node."""
    if where.startswith(LOCAL):
        listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        listener.bind(where.removeprefix(LOCAL))
        listener.listen()
        bench = E2apBench(listener, lambda peer: True, options.provoke)
    else:
        address = sctp.parse_address(where)
        allowed = sctp.AllowedPeers(address, options.e2_allow)
        listener = sctp.listen(address)
        where = sctp.show(sctp.bound_address(listener))
        log.info("waiting for an E2 node at %s", where)
        bench = E2apBench(listener, lambda peer: peer[0] in allowed, options.provoke)
    with listener, closing(bench):
        if not bench.accept(options.wait_s):
            raise RunError(f"no E2 node has connected to {where} and sent a message within {options.wait_s:g} s")
        yield bench.begin


def ids_of(fields: Mapping[Any, Value]) -> OwnFields:
    return {ie: fields.get(ie) for ie in (Ie.RICrequestID, Ie.RANfunctionID)}


def action_ids(listed: Value) -> list[int]:
    return [item["ricActionID"] for item in from_items(listed)]


def expect_type(pdu: Pdu, *types: int) -> None:
    expect(pdu.type in types, " or ".join(map(envelope.name_of, types)), pdu)


def decode_payload(layout: str, data: bytes, what: str) -> Value:
    try:
        return asn.decode(layout, data)
    except Unsupported:
        raise Failed(f"{what} in the standard's layout", data.hex()[:_SHOWN_CHARACTERS]) from None


def describe(message_type: int, fields: Mapping[Any, Value]) -> str:
    """One line for a person."""
    names = {ie.value: ie.name for ie in Ie}
    listed = (
        f"{names.get(ie, ie)}={value.hex() if isinstance(value, bytes) else value}" for ie, value in fields.items()
    )
    text = " ".join([envelope.name_of(message_type), *listed])
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."


def _decode(data: bytes) -> tuple[int, Fields]:
    try:
        return envelope.decode(data, envelope.ALL_TYPES)
    except asn.MALFORMED as error:
        raise Failed("an E2AP message", f"{asn.reason(error)}: {data.hex()[:_SHOWN_CHARACTERS]}") from None


def _is_readable(waited: socket.socket, deadline_s: float) -> bool:
    return bool(select.select([waited], [], [], max(deadline_s - monotonic(), 0))[0])
