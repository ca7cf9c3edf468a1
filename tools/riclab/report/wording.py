"""How the report writes names, numbers and lists."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import replace

from ric_schemas.kpis import Kpi
from riclab.results import Estimate

NOTHING = "\N{EN DASH}"
ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"
MAX_LISTED = 3
"""A sentence lists this many names, and counts the rest."""
MOST_EXTRA_DECIMALS = 3
NARROWEST_LABEL = 18
"""The fewest letters to which a figure shortens an app's label."""


def number(value: float | None, kpi: Kpi, signed: bool = False) -> str:
    """A value of this KPI, without its unit."""
    if value is None or math.isnan(value):
        return NOTHING
    return f"{value:{'+' if signed else ''}z,.{kpi.decimals}f}".replace("-", "\N{MINUS SIGN}")


def precise_for(kpi: Kpi, difference: Estimate) -> Kpi:
    """The KPI, with more decimals if a difference whose interval excludes 0 would otherwise read as 0."""
    size = abs(difference.mean or 0)
    if difference.ci95 is None or size <= difference.ci95:
        return kpi
    decimals = kpi.decimals
    while round(size, decimals) == 0 and decimals < kpi.decimals + MOST_EXTRA_DECIMALS:
        decimals += 1
    return replace(kpi, decimals=decimals)


def with_unit(amount: str, unit: str) -> str:
    """Such as "2% of attempts" or "3 ms"."""
    return amount + unit if unit.startswith("%") else f"{amount} {unit}".rstrip()


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def counted(count: int, noun: str) -> str:
    """Such as "1 run" or "2 runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], most: int = MAX_LISTED) -> str:
    """Such as "a, b and c", or "a, b, c and 4 others"."""
    shown = list(names)
    if len(shown) > most + 1:
        shown[most:] = [f"{len(shown) - most} others"]
    if len(shown) == 1:
        return shown[0]
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def short(name: object, width: int = 32) -> str:
    """One printable line. A long name loses its middle, since paths differ at the end and apps at the start."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    head = width // 3
    return text if len(text) <= width else f"{text[:head]}{ELLIPSIS}{text[head + 1 - width :]}"


def short_names(names: Iterable[str], width: int) -> dict[str, str]:
    """Shorten names so that no two become alike. Those that would, start with the word in which they first differ."""
    shortened = {name: short(name, width) for name in names}
    alike: dict[str, list[str]] = {}
    for name, text in shortened.items():
        alike.setdefault(text, []).append(name)
    for group in alike.values():
        if len(group) > 1:
            common = os.path.commonprefix(group)  # noqa: RUF071 (letter by letter is meant)
            whole_words = re.sub(r"[^/,:+ ]*$", "", common)
            shortened |= {name: short(ELLIPSIS + name.removeprefix(whole_words), width) for name in group}
    if len(set(shortened.values())) == len(shortened):
        return shortened
    return {name: short(label, width) for name, label in _numbered(shortened).items()}


def labels(names: Iterable[str]) -> dict[str, str]:
    """The whole names, all with a number in front if two would look alike once a figure has shortened them."""
    whole = {name: name for name in names}
    alike = len({short(name, NARROWEST_LABEL) for name in whole}) < len(whole)
    return _numbered(whole) if alike else whole


def _numbered(names: Iterable[str]) -> dict[str, str]:
    return {name: f"{place}. {name}" for place, name in enumerate(names, start=1)}
