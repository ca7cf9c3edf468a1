"""A policy that the mediator holds, and what its handlers have said about it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from a1.documents import parse
from a1.policy_types import PolicyType
from a1.store import PolicyRow
from ric_schemas.a1 import PolicyRequest, PolicyResponse
from ric_schemas.message import Message
from ric_schemas.message_types import A1_POLICY_REQ

MAX_HANDLERS = 256


class Status(NamedTuple):
    enforced: bool
    reason: str | None = None
    """Why it is not."""

    def standard(self) -> dict[str, str]:
        """A1AP's PolicyStatusObject."""
        if self.enforced:
            return {"enforceStatus": "ENFORCED"}
        return {"enforceStatus": "NOT_ENFORCED", "enforceReason": self.reason or "OTHER_REASON"}


@dataclass(eq=False, slots=True)
class Policy:
    """One version of a policy: replacing it makes a new one, about which nothing has been said."""

    type: PolicyType
    row: PolicyRow
    deleted_at: float | None = None
    answers: dict[str, tuple[str, PolicyResponse]] = field(default_factory=dict)
    """By handler: the app that sent its latest answer, and the answer."""
    announced: Status | None = None

    @property
    def key(self) -> tuple[int, str]:
        return self.type.id, self.row.id

    @property
    def status(self) -> Status:
        answers = [answer for _, answer in self.answers.values()]
        if any(answer.status == "OK" for answer in answers):
            return Status(True)
        return Status(False, next((each.enforce_reason for each in answers if each.enforce_reason), "OTHER_REASON"))

    def note(self, app: str, answer: PolicyResponse) -> None:
        if answer.handler_id in self.answers or len(self.answers) < MAX_HANDLERS:
            self.answers[answer.handler_id] = app, answer

    def forget(self, app: str | None) -> bool:
        """Drop the answers of one app, or of all. Returns whether there were any."""
        before = len(self.answers)
        self.answers = {handler: said for handler, said in self.answers.items() if app not in (None, said[0])}
        return len(self.answers) < before

    def request(self, operation: Literal["CREATE", "UPDATE", "DELETE"], app: str = "") -> Message:
        """For one app, or for all that take its type."""
        request = PolicyRequest(
            operation=operation,
            policy_type_id=self.type.id,
            policy_instance_id=self.row.id,
            payload="" if operation == "DELETE" else parse(self.row.body_text),
            policy_type_name=self.type.name,
        )
        return Message(A1_POLICY_REQ, request.encode(), subscription_id=self.type.id, app=app)
