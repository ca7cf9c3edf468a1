"""E2 nodes as apps see them."""

from dataclasses import dataclass

from ric_schemas.e2ap import Cell, RanFunction, SetupRequest


@dataclass(frozen=True)
class Node:
    name: str
    plmn: str
    gnb_id: int
    cells: dict[int, Cell]
    """By NR cell identity."""
    functions: dict[str, RanFunction]
    """By short name, such as `ORAN-E2SM-KPM`."""

    @classmethod
    def from_setup(cls, name: str, setup: SetupRequest) -> "Node":
        functions = {function.short_name: function for function in setup.ran_functions}
        return cls(name, setup.plmn, setup.gnb_id, {cell.id: cell for cell in setup.cells}, functions)

    def offers(self, short_name: str, service: str, style: int) -> bool:
        styles = self.functions[short_name].styles if short_name in self.functions else ()
        return any(offered.service == service and offered.style == style for offered in styles)
