"""Conflict mitigation: a control claims its UEs for a guard time, against apps of the same or lower priority."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ric_schemas.e2ap import Refusal
from ric_schemas.identifiers import Cause

_FIRST_SWEEP = 4096


@dataclass(slots=True, eq=False)
class Claim:
    app: str
    priority: int
    until_ms: int
    displaced: dict[int, "Claim"]
    """What stood before, to put back if the node refuses."""
    refused: dict[int, "Claim | None"] = field(default_factory=dict)
    """The UEs that it does not hold after all, and what stands in its place."""


class Claims:
    def __init__(self) -> None:
        self._by_ue: dict[int, Claim] = {}
        self._sweep_at = _FIRST_SWEEP

    def stake(self, claim: Claim, ues: list[int], now_ms: int) -> list[Refusal]:
        """Claim the UEs that the app may control. Returns a refusal for each of the other rows."""
        refusals = []
        for row, ue in enumerate(ues):
            held = self._by_ue.get(ue)
            if held and held is not claim and held.until_ms >= now_ms:
                if held.app != claim.app and held.priority >= claim.priority:
                    detail = f"conflict: UE {ue} is controlled by app {held.app} (priority {held.priority})"
                    refusals.append(Refusal(row=row, ue_id=ue, cause=Cause.CONTROL_FAILED_TO_EXECUTE, detail=detail))
                    continue
                claim.displaced[ue] = held
            self._by_ue[ue] = claim
        if len(self._by_ue) > self._sweep_at:
            self._by_ue = {ue: held for ue, held in self._by_ue.items() if held.until_ms >= now_ms}
            self._sweep_at = max(2 * len(self._by_ue), _FIRST_SWEEP)
        return refusals

    def settle(self, claim: Claim, refused_ues: Iterable[int]) -> None:
        """A control that the node did not admit holds nothing."""
        displaced, claim.displaced = claim.displaced, {}
        for ue in refused_ues:
            before = displaced.get(ue)
            if before and ue in before.refused:
                before = before.refused[ue]
            claim.refused[ue] = before
            if self._by_ue.get(ue) is claim:
                del self._by_ue[ue]
                if before:
                    self._by_ue[ue] = before
