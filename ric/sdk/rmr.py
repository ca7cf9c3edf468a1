"""O-RAN SC's names for a message summary and its keys, as in `ricxappframe.rmr.rmr`."""

from typing import Any

from ric_schemas.message import MAX_PAYLOAD_BYTES, Message

RMR_OK = 0

RMR_MS_PAYLOAD = "payload"
RMR_MS_PAYLOAD_LEN = "payload length"
RMR_MS_PAYLOAD_MAX = "payload max size"
RMR_MS_MSG_TYPE = "message type"
RMR_MS_SUB_ID = "subscription id"
RMR_MS_TRN_ID = "transaction id"
RMR_MS_MEID = "meid"
RMR_MS_MSG_STATE = "message state"
RMR_MS_MSG_STATUS = "message status"
RMR_MS_MSG_SOURCE = "message source"
RMR_MS_ERRNO = "errno"


def message_summary(sbuf: Message) -> dict[str, Any]:
    """The source is the sending app's or node's name, where RMR has a host and port."""
    payload = sbuf.payload_bytes()
    return {
        RMR_MS_PAYLOAD: payload,
        RMR_MS_PAYLOAD_LEN: len(payload),
        RMR_MS_PAYLOAD_MAX: MAX_PAYLOAD_BYTES,
        RMR_MS_MSG_TYPE: sbuf.type,
        RMR_MS_SUB_ID: sbuf.subscription_id,
        RMR_MS_TRN_ID: str(sbuf.transaction_id).encode(),
        RMR_MS_MEID: sbuf.node.encode(),
        RMR_MS_MSG_STATE: RMR_OK,
        RMR_MS_MSG_STATUS: "RMR_OK",
        RMR_MS_MSG_SOURCE: sbuf.app or sbuf.node,
        RMR_MS_ERRNO: 0,
    }
