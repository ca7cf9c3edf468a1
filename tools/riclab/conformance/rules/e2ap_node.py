"""The rules for a real E2 node. Those on which real nodes are known to abort come last."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import pairwise

import numpy as np

from ric_schemas import e2ap, kpm, rc
from ric_schemas import message_types as mt
from ric_schemas.identifiers import Cause
from riclab.conformance.benches.e2ap_node import (
    RETURN_S,
    E2apBench,
    Left,
    Pdu,
    action_ids,
    decode_payload,
    expect_type,
    ids_of,
    reach,
)
from riclab.conformance.checks import Skipped, Suite, expect, expect_equal
from riclab.conformance.wire import ints
from riclab.e2ap import asn, envelope, kpm_actions, kpm_messages
from riclab.e2ap.accounting import Tally
from riclab.e2ap.asn import Value
from riclab.e2ap.envelope import Ie, OwnFields, Upkeep, from_items, to_items
from riclab.e2ap.functions import KPM_MESSAGE_FORMATS
from riclab.e2ap.identities import TEST_PLMN, to_plmn

suite = Suite("e2ap-node", reach)

SETUP = "E2AP, E2 Setup"
SUBSCRIPTION = "E2AP, RIC Subscription"
DELETE = "E2AP, RIC Subscription Delete"
INDICATION = "E2AP, RIC Indication"
CONTROL = "E2AP, RIC Control"
ERRORS = "E2AP, Error Indication"
KPM = "E2SM-KPM"
RC = "E2SM-RC"

NO_SUCH_FUNCTION = 4095
NO_SUCH_UE = 2**32 - 1
_CAUSE = {Ie.Cause: ("misc", "om-intervention")}
_DAY_S = 86_400
_REJECT, _IGNORE = 0, 1
"""Criticalities."""
_FORMAT_NUMBERS = {"table": 1, "matching": 2, kpm_messages.UE_TABLES: 3}


def _expect_ids(answer: Pdu, ids: Mapping[Ie, Value]) -> None:
    for ie, value in ids.items():
        expect_equal(ie.name, answer.fields.get(ie), value)


def _expect_fields(fields: Mapping[int, Value], *mandatory: Ie) -> None:
    for ie in mandatory:
        expect(ie in fields, f"the field {ie.name}", "none")


def _expect_silence(node: E2apBench, ids: OwnFields, after: Pdu) -> None:
    node.listen()
    for pdu in node.after(after):
        expect(pdu.type != mt.RIC_INDICATION or not pdu.has(ids), "no more indications", pdu)


def _expect_life(node: E2apBench) -> None:
    """A round trip, after which all that was sent before has been handled."""
    node.subscribe()


# E2 Setup


@suite.check(SETUP)
def setup_first(node: E2apBench) -> None:
    """The first message is an E2 Setup Request."""
    expect(envelope.is_setup(node.opening), "E2setupRequest", node.opening[:40].hex())


@suite.check(SETUP)
def setup_version(node: E2apBench) -> None:
    """The Setup has a transaction id, as from E2AP version 2."""
    _expect_fields(node.setup_fields, Ie.TransactionID)


@suite.check(SETUP)
def setup_fields(node: E2apBench) -> None:
    """The Setup names the node, and lists its RAN functions and its components."""
    _expect_fields(node.setup_fields, Ie.GlobalE2node_ID, Ie.RANfunctions_List, Ie.E2nodeComponentConfigAddition_List)


@suite.check(SETUP)
def setup_criticality(node: E2apBench) -> None:
    """The Setup and each of its fields have the criticality "reject"."""
    _, body = decode_payload("Envelope", node.opening, "the Setup")
    parts = [body, *asn.decode("Fields", body["fields"])["fields"]]
    expect_equal("criticalities", [part["criticality"] for part in parts], [_REJECT] * len(parts))


@suite.check(SETUP)
def setup_plmn(node: E2apBench) -> None:
    """The node's PLMN has five or six decimal digits."""
    _, identity = node.setup_fields[Ie.GlobalE2node_ID]
    global_id = next(value for field, value in identity.items() if field.startswith("global"))
    octets = next(value for value in global_id.values() if isinstance(value, bytes))
    expect(re.fullmatch(r"\d\d[\df]\d\d\d", octets.hex()), "digits, and at most a filler", octets.hex())


@suite.check(SETUP)
def setup_function_ids(node: E2apBench) -> None:
    """No two RAN functions have the same id."""
    ids = [item["ranFunctionID"] for item in from_items(node.setup_fields[Ie.RANfunctions_List])]
    expect(len(set(ids)) == len(ids), "unique ids", ids)


@suite.check(SETUP)
def setup_function_oids(node: E2apBench) -> None:
    """Each RAN function has an object identifier of numbers and dots."""
    for item in from_items(node.setup_fields[Ie.RANfunctions_List]):
        expect(re.fullmatch(r"\d+(\.\d+)+", item["ranFunctionOID"]), "numbers and dots", repr(item["ranFunctionOID"]))


@suite.check(SETUP)
def setup_components(node: E2apBench) -> None:
    """Each component's id is of the kind that its interface has."""
    for item in from_items(node.setup_fields[Ie.E2nodeComponentConfigAddition_List]):
        kind = item["e2nodeComponentID"][0].removeprefix("e2nodeComponentInterfaceType").lower()
        expect_equal("kind of id", kind, item["e2nodeComponentInterfaceType"])


@suite.check(KPM)
def kpm_definition(node: E2apBench) -> None:
    """KPM's definition is readable, and offers the periodic trigger if it offers reports."""
    definition = node.definition(kpm.SHORT_NAME, "KpmFunction")
    triggers = [trigger["style"] for trigger in definition.get("triggers", ())]
    expect(1 in triggers or "styles" not in definition, "trigger style 1", triggers)


@suite.check(KPM)
def kpm_formats(node: E2apBench) -> None:
    """Each report style of KPM is advertised with its own formats of action, header and message."""
    for style in node.definition(kpm.SHORT_NAME, "KpmFunction").get("styles", ()):
        if (number := style["style"]) in KPM_MESSAGE_FORMATS:
            formats = style["action"], style["header"], style["message"]
            expect_equal(f"formats of style {number}", formats, (number, 1, KPM_MESSAGE_FORMATS[number]))


@suite.check(RC)
def rc_definition(node: E2apBench) -> None:
    """RC's definition is readable, and has each trigger style that its reports name."""
    definition = node.definition(rc.SHORT_NAME, "RcFunction")
    triggers = [trigger["style"] for trigger in definition.get("trigger", {}).get("triggers", ())]
    for style in definition.get("report", {}).get("styles", ()):
        expect(style["trigger"] in triggers, f"trigger style {style['trigger']}", triggers)


# Subscriptions and indications


@suite.check(SUBSCRIPTION)
def subscription_response(node: E2apBench) -> None:
    """A subscription to an advertised report gets a response, with the request's ids."""
    request = node.subscription(node.any_report())
    expect_type(answer := node.request(request), mt.RIC_SUB_RESP)
    _expect_ids(answer, ids_of(request))


@suite.check(SUBSCRIPTION)
def subscription_admitted(node: E2apBench) -> None:
    """The response lists the action as admitted, and not also as refused."""
    answer = node.request(node.subscription(node.any_report()))
    expect_equal("actions admitted", action_ids(answer.fields.get(Ie.RICaction_Admitted_List)), [1])
    expect_equal("actions not admitted", action_ids(answer.fields.get(Ie.RICaction_NotAdmitted_List)), [])


@suite.check(SUBSCRIPTION)
def subscription_response_first(node: E2apBench) -> None:
    """No indication comes before the response."""
    ids = node.subscribe()
    expect_type(next(pdu for pdu in node.received if pdu.has(ids)), mt.RIC_SUB_RESP)


@suite.check(SUBSCRIPTION)
def subscription_largest_ids(node: E2apBench) -> None:
    """A requestor id and an instance id of 65,535 come back whole."""
    largest: OwnFields = {Ie.RICrequestID: {"ricRequestorID": 65_535, "ricInstanceID": 65_535}}
    _expect_ids(node.request(node.subscription(node.any_report()) | largest), largest)


@suite.check(SUBSCRIPTION)
def subscription_two_at_once(node: E2apBench) -> None:
    """A second subscription does not end the first."""
    first = ids_of(node.first_report(node.any_report()).fields)
    second = node.subscribe(node.subscription(node.any_report(), period_ms=200))
    started = node.indication(second)
    while node.indication(first).arrived_s < started.arrived_s:
        pass


@suite.check(SUBSCRIPTION)
def subscription_two_actions(node: E2apBench) -> None:
    """Each of two actions is either admitted or refused, and each that is admitted is reported."""
    node.first_report(node.any_report())
    request = node.subscription(node.any_report(), node.any_report())
    answer = node.request(request)
    if answer.type == mt.RIC_SUB_RESP:
        admitted = action_ids(answer.fields.get(Ie.RICaction_Admitted_List))
        refused = action_ids(answer.fields.get(Ie.RICaction_NotAdmitted_List))
        expect_equal("actions listed", sorted(admitted + refused), [1, 2])
        for action_id in admitted:
            node.indication(ids_of(request) | {Ie.RICactionID: action_id})


@suite.check(INDICATION)
def indication_fields(node: E2apBench) -> None:
    """An indication has its ids, a type, a header and a message."""
    mandatory = Ie.RICactionID, Ie.RICindicationType, Ie.RICindicationHeader, Ie.RICindicationMessage
    _expect_fields(node.first_report(node.any_report()).fields, Ie.RICrequestID, Ie.RANfunctionID, *mandatory)


@suite.check(INDICATION)
def indication_ids(node: E2apBench) -> None:
    """An indication has the ids of its subscription and action, and the type "report"."""
    indication = node.first_report(node.any_report())
    response = next(pdu for pdu in node.received if pdu.type == mt.RIC_SUB_RESP)
    _expect_ids(indication, ids_of(response.fields) | {Ie.RICactionID: 1, Ie.RICindicationType: "report"})


@suite.check(INDICATION)
def indication_sequence_numbers(node: E2apBench) -> None:
    """Sequence numbers, if there are any, do not go back."""
    node.first_report(node.any_report())
    node.listen(5)
    numbers = [pdu.fields[Ie.RICindicationSN] for pdu in node.received if Ie.RICindicationSN in pdu.fields]
    expect(all((later - earlier) % 2**16 < 2**15 for earlier, later in pairwise(numbers)), "rising numbers", numbers)


@suite.check(KPM)
def kpm_period(node: E2apBench) -> None:
    """Reports come once per reporting period: two gaps in a row are within a quarter of it."""
    period_s = 0.5
    first = node.first_report(node.any_report(), period_ms=round(1000 * period_s))
    starts_s = [first.arrived_s]
    gaps_s: list[float] = []
    while len(gaps_s) < 2 or any(abs(gap - period_s) > period_s / 4 for gap in gaps_s[-2:]):
        expect(len(gaps_s) < 12, f"gaps of {period_s} s", np.round(gaps_s, 2).tolist())
        arrived_s = node.take([mt.RIC_INDICATION]).arrived_s
        # A report may be several indications, which a busy machine spreads out.
        if arrived_s - starts_s[-1] > period_s / 4:
            gaps_s.append(arrived_s - starts_s[-1])
            starts_s.append(arrived_s)


def _timestamp(node: E2apBench) -> bytes:
    header = node.first_report(node.any_report()).payload.header
    with suppress(*asn.MALFORMED):
        return bytes(asn.decode("OldKpmHeader", header)["format"][1]["start"])
    return bytes(decode_payload("KpmHeader", header, "KPM's header")["format"][1]["start"])


@suite.check(KPM)
def kpm_header(node: E2apBench) -> None:
    """A report's header is of format 1, with a timestamp of four octets (version 2) or eight (version 3)."""
    _timestamp(node)


@suite.check(KPM)
def kpm_timestamp(node: E2apBench) -> None:
    """The timestamp is NTP's, which counts seconds from 1900. The node's clock may be a day off."""
    stamp = _timestamp(node)
    now_s = round(time.time()) + kpm_messages.NTP_UNIX_OFFSET_S
    lead_s = (int.from_bytes(stamp[:4]) - now_s + _DAY_S) % 2**32 - _DAY_S
    expect(lead_s <= _DAY_S, f"a timestamp that starts with about {now_s % 2**32:08x}", stamp.hex())


def _check_style(style: kpm.Style) -> Callable[[E2apBench], None]:
    def check(node: E2apBench) -> None:
        ue_ids = node.ues({2: 1, 5: 2}[style]) if style in (2, 5) else []
        wanted = node.kpm_report(style, ue_ids=ue_ids)
        indication = node.indication(node.subscribe(node.subscription(wanted))) if ue_ids else node.first_report(wanted)
        report = node.read_kpm(indication, wanted)
        kind, _ = kpm_messages.decode_message(indication.payload.message)["format"]
        expect_equal("message format", _FORMAT_NUMBERS.get(kind, kind), KPM_MESSAGE_FORMATS[style])
        expect_equal("measurements", sorted(report.values), sorted(each.name for each in wanted.measurements))
        reported = [] if report.ue_id is None else report.ue_id.tolist()
        expect(not ue_ids or set(reported) <= set(ue_ids), f"only the UEs {ue_ids}", reported)

    return check


for _style, _name in kpm.STYLE_NAMES.items():
    _rule = f'Style {_style}, "{_name}", is reported in format {KPM_MESSAGE_FORMATS[_style]}, with what was asked for.'
    suite.add(f"kpm-style-{_style}", _rule, KPM, _check_style(_style))


@suite.check(KPM)
def kpm_ues_once(node: E2apBench) -> None:
    """A report of style 4 lists each UE once."""
    kind, content = kpm_messages.decode_message(node.first_report(node.kpm_report(4)).payload.message)["format"]
    expect_equal("message format", _FORMAT_NUMBERS.get(kind, kind), 3)
    ues = [repr(each["ue"]) for each in decode_payload("UeTables", content, "format 3")["ues"]]
    expect(len(set(ues)) == len(ues), "each UE once", ues)


@suite.check(DELETE)
def delete_response(node: E2apBench) -> None:
    """A request to delete a subscription gets a response, with the request's ids."""
    ids = node.subscribe()
    expect_type(answer := node.delete(ids), mt.RIC_SUB_DEL_RESP)
    _expect_ids(answer, ids)


@suite.check(DELETE)
def delete_ends_reports(node: E2apBench) -> None:
    """No indication follows the response."""
    ids = ids_of(node.first_report(node.any_report()).fields)
    _expect_silence(node, ids, after=node.delete(ids))


@suite.check(DELETE)
def delete_leaves_others(node: E2apBench) -> None:
    """Other subscriptions go on."""
    kept = ids_of(node.first_report(node.any_report()).fields)
    deleted = node.delete(node.subscribe(node.subscription(node.any_report(), period_ms=200)))
    while node.indication(kept).arrived_s < deleted.arrived_s:
        pass


@suite.check(DELETE)
def delete_frees_ids(node: E2apBench) -> None:
    """The ids of a deleted subscription can be used again."""
    request = node.subscription(node.any_report())
    node.delete(node.subscribe(request))
    node.subscribe(request)


# RC


def _whole_quota(ue_id: int) -> rc.PrbQuotaControl:
    """A control that changes nothing, unless the UE has been given a quota."""
    return rc.PrbQuotaControl(ue_id=ints(ue_id), min_pct=ints(0), max_pct=ints(100))


def _ask(node: E2apBench, control: OwnFields) -> Pdu:
    node.send(mt.RIC_CONTROL_REQ, control)
    return node.take(mt.ANSWERS[mt.RIC_CONTROL_REQ])


@suite.check(RC)
def rc_measurements(node: E2apBench) -> None:
    """A report of measurements is readable, and gives each UE's serving cell."""
    report = node.read_levels(node.first_report(rc.MeasurementDefinition()))
    expect((report.serving_cell >= 0).all(), "a serving cell for each UE", report.serving_cell.tolist())


@suite.check(CONTROL)
def control_acknowledged(node: E2apBench) -> None:
    """An advertised control, a PRB quota of 0 to 100%, is acknowledged with the request's ids."""
    control = node.control(_whole_quota(*node.ues(1)))
    expect_type(answer := _ask(node, control), mt.RIC_CONTROL_ACK)
    _expect_ids(answer, ids_of(control))


@suite.check(CONTROL)
def control_without_acknowledgement(node: E2apBench) -> None:
    """A control that asks for no acknowledgement gets none."""
    ue_ids = node.ues(1)
    unanswered = node.control(_whole_quota(*ue_ids)) | {Ie.RICcontrolAckRequest: "noAck"}
    node.send(mt.RIC_CONTROL_REQ, unanswered)
    node.listen()
    for pdu in node.received:
        expect(pdu.type != mt.RIC_CONTROL_ACK, "no acknowledgement", pdu)


@suite.check(RC)
def control_handover(node: E2apBench) -> None:
    """After a handover is acknowledged, the UE is reported in the target cell."""
    first = node.first_report(rc.MeasurementDefinition())
    report = node.read_levels(first)
    is_own = np.isin(report.neighbour_cell[:, 0], [cell.id for cell in node.description.setup.cells])
    if not is_own.any():
        raise Skipped("no UE's strongest neighbour is a cell of this node")
    # A UE that hears both cells alike is safe in either, and the RAN is in no hurry to move it.
    row = int(np.where(is_own, abs(report.neighbour_rsrp_dbm[:, 0] - report.serving_rsrp_dbm), np.inf).argmin())
    ue_id = int(report.ue_id[row])
    target = int(report.neighbour_cell[row, 0])
    handover = rc.HandoverControl(ue_id=ints(ue_id), target_cell=ints(target))
    expect_type(_ask(node, node.control(handover)), mt.RIC_CONTROL_ACK)
    deadline_s = time.monotonic() + RETURN_S
    cell = int(report.serving_cell[row])
    while cell != target:
        expect(time.monotonic() < deadline_s, f"UE {ue_id} in cell {target}", f"in cell {cell}")
        report = node.read_levels(node.indication(ids_of(first.fields)))
        cell = next(iter(report.serving_cell[report.ue_id == ue_id].tolist()), cell)


# The upkeep of the association


@suite.check("E2AP, Reset")
def reset_response(node: E2apBench) -> None:
    """A Reset gets a response, with its transaction id."""
    ids = node.transaction(mt.RIC_E2_RESET_REQ, _CAUSE)
    _expect_ids(node.take([mt.RIC_E2_RESET_RESP]), ids)


@suite.check("E2AP, Reset")
def reset_ends_reports(node: E2apBench) -> None:
    """A Reset ends every subscription."""
    ids = ids_of(node.first_report(node.any_report()).fields)
    node.transaction(mt.RIC_E2_RESET_REQ, _CAUSE)
    _expect_silence(node, ids, after=node.take([mt.RIC_E2_RESET_RESP]))


@suite.check("E2AP, RIC Service Update")
def service_query(node: E2apBench) -> None:
    """A RIC Service Query that lists no function gets a RIC Service Update that adds each."""
    functions = sorted(function.id for function in node.description.setup.ran_functions)
    node.transaction(Upkeep.SERVICE_QUERY)
    added = from_items(node.take([Upkeep.SERVICE_UPDATE]).fields.get(Ie.RANfunctions_List))
    expect_equal("functions added", sorted(item["ranFunctionID"] for item in added), functions)


@suite.check("E2AP, E2 Connection Update")
def connection_update(node: E2apBench) -> None:
    """An E2 Connection Update that changes nothing is acknowledged or refused, with its transaction id."""
    ids = node.transaction(Upkeep.CONNECTION_UPDATE)
    _expect_ids(node.take([Upkeep.CONNECTION_UPDATE_ACK, Upkeep.CONNECTION_UPDATE_FAILURE]), ids)


@suite.check(ERRORS)
def error_unanswered(node: E2apBench) -> None:
    """An Error Indication gets no answer, and the node goes on."""
    node.send(mt.RIC_ERROR_INDICATION, _CAUSE)
    _expect_life(node)
    for pdu in node.received:
        expect(pdu.type != mt.RIC_ERROR_INDICATION, "no answer", pdu)


# Wrong messages, which are sent only with --provoke


def _expect_refusal(answer: Pdu, failure: int, cause: Cause | None = None) -> None:
    expect_type(answer, failure)
    _expect_fields(answer.fields, Ie.Cause)
    if cause:
        expect_equal("cause", "/".join(answer.fields[Ie.Cause]), cause.value)


def _with_action(node: E2apBench, action: bytes) -> OwnFields:
    return node.subscription(e2ap.Opaque(header=kpm_actions.encode_trigger(1000), data=action))


def _expect_error(node: E2apBench, wrong: bytes, *also: int) -> None:
    node.provoke()
    node.send_bytes(wrong)
    _expect_fields(node.take([mt.RIC_ERROR_INDICATION, *also]).fields, Ie.Cause)
    _expect_life(node)


@suite.check(SUBSCRIPTION)
def refuses_unknown_function(node: E2apBench) -> None:
    """A subscription at a RAN function that the node lacks is refused with ran-function-id-invalid."""
    node.provoke()
    answer = node.request(node.subscription(node.any_report()) | {Ie.RANfunctionID: NO_SUCH_FUNCTION})
    _expect_refusal(answer, mt.RIC_SUB_FAILURE, Cause.RAN_FUNCTION_ID_INVALID)


@suite.check(SUBSCRIPTION)
def refuses_unknown_measurement(node: E2apBench) -> None:
    """A subscription to a measurement that the node lacks is refused."""
    node.provoke()
    wanted = node.any_report().model_copy(update={"measurements": (kpm.Measurement(name="No.SuchMeasurement"),)})
    action = kpm_actions.encode_action(wanted, 1000, to_plmn(TEST_PLMN), Tally())
    _expect_refusal(node.request(_with_action(node, action)), mt.RIC_SUB_FAILURE)


@suite.check(SUBSCRIPTION)
def refuses_unreadable_action(node: E2apBench) -> None:
    """A subscription whose action cannot be decoded is refused."""
    node.provoke()
    _expect_refusal(node.request(_with_action(node, b"\xff\xff")), mt.RIC_SUB_FAILURE)


@suite.check(SUBSCRIPTION)
def refuses_duplicate_action(node: E2apBench) -> None:
    """A subscription with one action id twice is refused with duplicate-action."""
    node.provoke()
    request = node.subscription(node.any_report())
    details = request[Ie.RICsubscriptionDetails]
    actions = 2 * from_items(details["ricAction-ToBeSetup-List"])
    details["ricAction-ToBeSetup-List"] = to_items(Ie.RICaction_ToBeSetup_Item, actions)
    _expect_refusal(node.request(request), mt.RIC_SUB_FAILURE, Cause.DUPLICATE_ACTION)


@suite.check(DELETE)
def refuses_unknown_delete(node: E2apBench) -> None:
    """A request to delete an unknown subscription is refused with request-id-unknown."""
    node.provoke()
    answer = node.delete(node.new_ids(node.description.setup.ran_functions[0].id))
    _expect_refusal(answer, mt.RIC_SUB_DEL_FAILURE, Cause.REQUEST_ID_UNKNOWN)


@suite.check(CONTROL)
def refuses_unknown_ue(node: E2apBench) -> None:
    """A control for a UE that the node lacks is refused."""
    node.provoke()
    _expect_refusal(_ask(node, node.control(_whole_quota(NO_SUCH_UE))), mt.RIC_CONTROL_FAILURE)


@suite.check(CONTROL)
def refuses_unreadable_control(node: E2apBench) -> None:
    """A control that cannot be decoded is refused."""
    node.provoke()
    payload = {Ie.RICcontrolHeader: b"\xff\xff", Ie.RICcontrolMessage: b"\xff\xff", Ie.RICcontrolAckRequest: "ack"}
    _expect_refusal(_ask(node, node.new_ids(node.function(rc.SHORT_NAME).id) | payload), mt.RIC_CONTROL_FAILURE)


@suite.check(ERRORS)
def unknown_field_ignored(node: E2apBench) -> None:
    """An unknown field with the criticality "ignore" is passed over."""
    node.provoke()
    request = node.subscription(node.any_report())
    outcome, body = asn.decode("Envelope", envelope.encode(mt.RIC_SUB_REQ, request))
    listed = [*asn.decode("Fields", body["fields"])["fields"], {"id": 59_999, "criticality": _IGNORE, "value": b"\0"}]
    node.send_bytes(asn.encode("Envelope", (outcome, body | {"fields": asn.encode("Fields", {"fields": listed})})))
    expect_type(node.take([*mt.ANSWERS[mt.RIC_SUB_REQ], mt.RIC_ERROR_INDICATION]), mt.RIC_SUB_RESP)
    node.delete(ids_of(request))


@suite.check(ERRORS)
def error_missing_field(node: E2apBench) -> None:
    """A request without a mandatory field gets an Error Indication or a failure, and the node goes on."""
    ids = node.new_ids(node.description.setup.ran_functions[0].id)
    _expect_error(node, envelope.encode(mt.RIC_SUB_REQ, ids), mt.RIC_SUB_FAILURE)


@suite.check(ERRORS)
def error_unknown_procedure(node: E2apBench) -> None:
    """A request of an unknown procedure gets an Error Indication, and the node goes on."""
    body = {"code": 200, "criticality": _REJECT, "fields": asn.encode("Fields", {"fields": []})}
    _expect_error(node, asn.encode("Envelope", ("request", body)))


@suite.check(ERRORS)
def error_not_e2ap(node: E2apBench) -> None:
    """Bytes that are not E2AP get an Error Indication, and the node goes on."""
    _expect_error(node, b"\x00\x08\x00\x7f\xff")


# These end the association


@suite.check("E2AP, E2 Removal")
def removal(node: E2apBench) -> None:
    """An E2 Removal Request is answered, with its transaction id."""
    ids = node.transaction(Upkeep.REMOVAL)
    answer = node.take([Upkeep.REMOVAL_RESPONSE, Upkeep.REMOVAL_FAILURE])
    if answer.type == Upkeep.REMOVAL_RESPONSE:
        node.close()
    _expect_ids(answer, ids)


@suite.check(SETUP)
def setup_time_to_wait(node: E2apBench) -> None:
    """After a Setup Failure, the node waits for the time that it names before it tries again."""
    wait_s = 2
    if not node.accept(RETURN_S):
        raise Skipped("the node does not connect again when its association ends")
    failure = {Ie.TransactionID: node.setup_fields[Ie.TransactionID], **_CAUSE, Ie.TimeToWait: f"v{wait_s}s"}
    refused_s = time.monotonic()
    node.send(mt.RIC_E2_SETUP_FAILURE, failure)
    try:
        node.listen(periods=10 * wait_s)
        has_tried = any(pdu.type == mt.RIC_E2_SETUP_REQ for pdu in node.received)
        node.close()
    except Left:
        has_tried = node.accept(refused_s + wait_s - time.monotonic())
    waited_s = min([pdu.arrived_s for pdu in node.received] or [time.monotonic()]) - refused_s
    expect(not has_tried or waited_s >= 0.9 * wait_s, f"no Setup for {wait_s} s", f"one after {waited_s:.1f} s")
