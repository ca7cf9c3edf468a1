"""What `conform` returns. `--json` prints these models, and `--junit` writes them as XML."""

import re
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pydantic import computed_field, field_validator

from ric_schemas.model import Model

Status = Literal["passed", "failed", "skipped"]

SCOPE = "This is conformance to riclab's standard-shaped interfaces and the published A1 APIs, not O-RAN certification."
MAX_TEXT = 4000
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Rule(Model):
    id: str
    rule: str
    source: str
    timeout_s: float


class Result(Rule):
    status: Status
    seconds: float
    sent: tuple[str, ...] = ()
    """Before a failure, oldest first."""
    expected: str | None = None
    received: str | None = None
    reason: str | None = None
    """For a skip."""

    @field_validator("sent", "expected", "received", "reason")
    @classmethod
    def _printable(cls, text: str | tuple[str, ...] | None) -> object:
        return tuple(map(_tamed, text)) if isinstance(text, tuple) else text and _tamed(text)

    @property
    def evidence(self) -> list[tuple[str, str]]:
        """A failure, as labelled lines."""
        sent = [("sent", line) for line in self.sent]
        outcome = [("expected", self.expected or ""), ("received", self.received or "")]
        return [("rule", self.rule), ("source", self.source), *sent, *outcome]


class Report(Model):
    format_version: Literal[1] = 1
    checks: tuple[Result, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> int:
        return self._count("passed")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def failed(self) -> int:
        return self._count("failed")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def skipped(self) -> int:
        return self._count("skipped")

    def _count(self, status: Status) -> int:
        return sum(check.status == status for check in self.checks)

    def __getitem__(self, check_id: str) -> Result:
        return {check.id: check for check in self.checks}[check_id]

    def junit_xml(self) -> bytes:
        totals = {"tests": len(self.checks), "failures": self.failed, "skipped": self.skipped}
        root = Element("testsuites")
        suite = SubElement(root, "testsuite", {key: str(n) for key, n in totals.items()}, name="riclab conform")
        for check in self.checks:
            target = check.id.partition(".")[0]
            case = SubElement(suite, "testcase", classname=target, name=check.id, time=str(check.seconds))
            if check.status == "failed":
                failure = SubElement(case, "failure", message=check.rule)
                failure.text = "\n".join(f"{label}: {text}" for label, text in check.evidence)
            elif check.status == "skipped":
                SubElement(case, "skipped", message=check.reason or "")
        indent(root)
        xml: bytes = tostring(root, "utf-8", xml_declaration=True)
        return xml


def _tamed(text: str) -> str:
    """What a target sent must not steer a terminal, break the XML or flood either. A traceback keeps its end."""
    if len(text) > MAX_TEXT:
        text = f"{text[: MAX_TEXT // 2]} ... {text[-MAX_TEXT // 2 :]}"
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
