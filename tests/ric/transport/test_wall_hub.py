from ric.transport.endpoint import Peer
from ric.transport.wall_hub import KEPT_INDICATIONS, shed_oldest_indications
from ric_schemas import message_types as mt
from ric_schemas.message import Message


def test_a_peer_that_does_not_read_loses_only_its_oldest_indications_and_is_told():
    peer = Peer("slow")
    peer.send(Message(mt.RIC_CONTROL_ACK))
    for time_ms in range(KEPT_INDICATIONS + 30):
        peer.send(Message(mt.RIC_INDICATION, subscription_id=5, time_ms=time_ms))
        if time_ms % 10 == 3:
            shed_oldest_indications(peer)
    shed_oldest_indications(peer)

    answer, *indications, notice = peer.outbox
    assert answer.type == mt.RIC_CONTROL_ACK
    assert [message.time_ms for message in indications] == list(range(30, KEPT_INDICATIONS + 30))
    assert (notice.subscription_id, notice.payload.count, peer.dropped) == (5, 30, 30)
