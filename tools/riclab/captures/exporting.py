"""riclab's messages as E2AP in a pcap, with one SCTP association for each node."""

import re
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address
from typing import BinaryIO

from ric_schemas import e2ap, kpm, rc
from ric_schemas import message_types as mt
from ric_schemas.message import Message, ProtocolError
from riclab.captures import envelope, kpm_messages, rc_controls, rc_messages, setups, subscriptions
from riclab.captures.asn import Value
from riclab.captures.captured import Captured, Recent, Tally, Unsupported
from riclab.captures.envelope import Ie, to_cause
from riclab.captures.files import pcap_header, pcap_record
from riclab.captures.functions import USUAL_FUNCTIONS
from riclab.captures.identities import TEST_PLMN, to_plmn
from riclab.captures.packets import ETHERNET
from riclab.captures.rc_messages import Payload
from riclab.captures.sctp import RIC_PORT, End, Sender

MAX_OPEN = 65_536
"""Subscriptions, and unanswered controls, that are remembered for a node."""

_RIC = End(IPv4Address("127.0.0.1").packed, RIC_PORT)
_NODES_FROM, _NODE_PORT = IPv4Address("127.1.0.0"), 50_000
_CONTROL_REQUESTORS = range(2**15, 2**16)
_WIRESHARK_BYTES = 16_383

Fields = dict[Ie, Value]


class Exporter:
    def __init__(self, file: BinaryIO, tally: Tally) -> None:
        self._file = file
        self._tally = tally
        self._nodes: dict[str, _Node] = {}
        file.write(pcap_header(ETHERNET))

    def write(self, captured: Captured) -> None:
        time_ms, from_node, message = captured
        if message.type not in envelope.TYPES:
            self._tally.count("messages left out (not E2AP)")
            return
        if message.node not in self._nodes:
            self._nodes[message.node] = _Node(message.node, len(self._nodes) + 1, self._tally)
            if message.type != mt.RIC_E2_SETUP_REQ:
                self._make_up_setup(time_ms, self._nodes[message.node])
        node = self._nodes[message.node]
        try:
            if not 0 <= time_ms < 1000 * 2**32:
                raise Unsupported("its time is outside pcap's range")
            encoded = [envelope.encode(*each) for each in node.translate(message)]
        except (Unsupported, ProtocolError) as error:
            self._tally.count(f"{mt.NAMES[message.type]} left out ({error})")
            return
        self._tally.count(f"{mt.NAMES[message.type]} left out (it has no rows, which E2 cannot say)", not encoded)
        for data in encoded:
            self._tally.messages += 1
            self._tally.count("messages too long for Wireshark to open", len(data) > _WIRESHARK_BYTES)
            for frame in node.senders[from_node].frames(data):
                self._tally.packets += 1
                self._file.write(pcap_record(time_ms, frame))

    def _make_up_setup(self, time_ms: int, node: "_Node") -> None:
        """Wireshark opens payloads only after a Setup."""
        self._tally.count("nodes given an E2 Setup (the messages had none)")
        accepted = e2ap.SetupResponse(ran_functions_accepted=tuple(function.id for function in USUAL_FUNCTIONS))
        self.write(Captured(time_ms, True, Message(mt.RIC_E2_SETUP_REQ, node.setup, node.name)))
        self.write(Captured(time_ms, False, Message(mt.RIC_E2_SETUP_RESP, accepted, node.name)))


class _Node:
    def __init__(self, name: str, number: int, tally: Tally) -> None:
        self.name = name
        end = End((_NODES_FROM + number).packed, _NODE_PORT)
        self.senders = {True: Sender(end, _RIC, 2 * number), False: Sender(_RIC, end, 2 * number + 1)}
        """By whether the node sends."""
        named = re.match(r"gnb_([0-9]{3})_0?([0-9]{2,3})_([0-9a-f]{8})", name)
        plmn, gnb_id = (named[1] + named[2], int(named[3], 16)) if named else (TEST_PLMN, number)
        self.setup = e2ap.SetupRequest(plmn=plmn, gnb_id=gnb_id, ran_functions=USUAL_FUNCTIONS)
        self._tally = tally
        self._subscriptions: Recent[int, e2ap.SubscriptionRequest] = Recent(MAX_OPEN)
        self._controls: Recent[int, list[Fields]] = Recent(MAX_OPEN)
        """By transaction id: the ids of each row's request."""

    @property
    def _plmn(self) -> bytes:
        return to_plmn(self.setup.plmn)

    def translate(self, message: Message) -> Iterable[tuple[int, Fields]]:
        match message.type:
            case mt.RIC_INDICATION:
                return ((message.type, fields) for fields in self._indications(message))
            case mt.RIC_CONTROL_REQ:
                return ((message.type, fields) for fields in self._control_requests(message))
            case mt.RIC_CONTROL_ACK | mt.RIC_CONTROL_FAILURE:
                return self._control_answers(message)
        return [(message.type, self._fields(message))]

    def _fields(self, message: Message) -> Fields:
        transaction: Fields = {Ie.TransactionID: message.transaction_id % 256}
        match message.type:
            case mt.RIC_E2_SETUP_REQ:
                self.setup = message.read(e2ap.SetupRequest)
                return transaction | setups.to_request(self.name, self.setup)
            case mt.RIC_E2_SETUP_RESP:
                return transaction | setups.to_response(message.read(e2ap.SetupResponse), self.setup)
            case mt.RIC_SUB_REQ:
                request = self._subscriptions[message.subscription_id] = message.read(e2ap.SubscriptionRequest)
                return self._ids(message) | subscriptions.to_request(request, self._plmn, self._tally)
            case mt.RIC_SUB_RESP:
                return self._ids(message) | subscriptions.to_response(message.read(e2ap.SubscriptionResponse))
            case mt.RIC_SUB_DEL_REQ:
                return self._ids(message)
            case mt.RIC_SUB_DEL_RESP:
                ids = self._ids(message)
                self._subscriptions.pop(message.subscription_id, None)
                return ids
            case mt.RIC_SUB_FAILURE | mt.RIC_SUB_DEL_FAILURE:
                return self._ids(message) | {Ie.Cause: to_cause(message.read(e2ap.Failure))}
            case mt.RIC_E2_RESET_RESP | mt.RAN_E2_RESET_RESP:
                return transaction
        failure = message.read(e2ap.Failure) if message.payload else envelope.from_cause(None)
        return transaction | {Ie.Cause: to_cause(failure)}

    def _ids(self, message: Message, short_name: str = rc.SHORT_NAME) -> Fields:
        """`short_name` is the function to name if the subscription's request was not seen."""
        request = self._subscriptions.get(message.subscription_id)
        named = (function.id for function in self.setup.ran_functions if function.short_name == short_name)
        function_id = request.ran_function_id if request else next(named, 0)
        return _request_ids(*divmod(message.subscription_id % 2**32, 2**16), function_id)

    def _indications(self, message: Message) -> Iterator[Fields]:
        """The parts of one report share its sequence number, by which an import joins them."""
        indication = message.read(e2ap.Indication)
        content = indication.message
        payloads: Iterable[Payload]
        if isinstance(content, e2ap.Opaque):
            payloads, short_name = [Payload(content.header, content.data)], ""
        elif isinstance(content, kpm.KpmMessage):
            payloads, short_name = self._kpm(message, indication.action_id, content), kpm.SHORT_NAME
        else:
            payloads, short_name = rc_messages.encode_indication(content, self._plmn), rc.SHORT_NAME
        for payload in payloads:
            yield self._ids(message, short_name) | {
                Ie.RICactionID: indication.action_id,
                Ie.RICindicationSN: indication.sequence_number,
                Ie.RICindicationType: indication.type,
                Ie.RICindicationHeader: payload.header,
                Ie.RICindicationMessage: payload.message,
                Ie.RICcallProcessID: payload.call_process,
            }

    def _kpm(self, message: Message, action_id: int, report: kpm.KpmMessage) -> Iterator[Payload]:
        request = self._subscriptions.get(message.subscription_id)
        wanted = subscriptions.definition_of(request, action_id)
        style, granularity_ms = 4, None
        if request and isinstance(wanted, kpm.KpmDefinition):
            style, granularity_ms = wanted.style, wanted.granularity_period_ms or request.reporting_period_ms
        elapsed_ms = message.time_ms - int(report.collect_start_ms[-1]) if len(report.cell) else 1
        return kpm_messages.encode_indication(report, style, granularity_ms or max(elapsed_ms, 1), self._plmn)

    def _control_requests(self, message: Message) -> Iterator[Fields]:
        """The rows of one control share a requestor id and count up from instance 0, by which an import joins them."""
        request = message.read(e2ap.ControlRequest)
        if isinstance(request.message, e2ap.OpaqueControl):
            payloads = [Payload(request.message.header, request.message.data)]
        else:
            payloads = list(rc_controls.encode_control(request.message, self._plmn))
        requestor = _CONTROL_REQUESTORS[message.transaction_id % len(_CONTROL_REQUESTORS)]
        rows = self._controls[message.transaction_id] = []
        for row, payload in enumerate(payloads):
            ids = _request_ids(requestor, row, request.ran_function_id) | {Ie.RICcallProcessID: payload.call_process}
            rows.append(ids)
            yield ids | {
                Ie.RICcontrolHeader: payload.header,
                Ie.RICcontrolMessage: payload.message,
                Ie.RICcontrolAckRequest: "ack",
            }

    def _control_answers(self, message: Message) -> Iterator[tuple[int, Fields]]:
        if message.transaction_id not in self._controls:
            raise Unsupported("its request is not among the messages")
        failure = message.read(e2ap.ControlFailure) if message.type == mt.RIC_CONTROL_FAILURE else None
        refusals = {refusal.row: refusal for refusal in (failure or message.read(e2ap.ControlAcknowledge)).refusals}
        for row, ids in enumerate(self._controls.pop(message.transaction_id)):
            why = refusals.get(row, failure)
            yield (mt.RIC_CONTROL_FAILURE, ids | {Ie.Cause: to_cause(why)}) if why else (mt.RIC_CONTROL_ACK, ids)


def _request_ids(requestor: int, instance: int, function_id: int) -> Fields:
    return {Ie.RICrequestID: {"ricRequestorID": requestor, "ricInstanceID": instance}, Ie.RANfunctionID: function_id}
