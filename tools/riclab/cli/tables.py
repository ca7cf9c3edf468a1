"""Shows results in the terminal."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ric_schemas.kpis import CELL_CHANGES, KPIS, NET_UTILITY, Kpi
from riclab.report.answer import answer
from riclab.report.metrics import energy_kpis, limited_kpis, metric_set, preparation_kpis, traffic_kpis, with_values
from riclab.report.wording import listed, precise_for
from riclab.results import Comparison, EntryResult, Estimate, RunResult, estimate_of
from riclab.terminal import printable


def _kpis(*names: str) -> list[Kpi]:
    return [KPIS[name] for name in names]


MAX_RECORDED = 12
"""Of the names that an app records under, so many are shown."""

COLUMNS = _kpis(
    "throughput_mbps",
    "throughput_p5_mbps",
    "handovers_per_ue_min",
    "ping_pong_pct",
    "handover_failure_pct",
    "reestablishments",
    "outage_pct",
)
RECORDING_COLUMNS = _kpis(
    "handovers", "handovers_per_ue_min", "ping_pong_pct", "interruption_pct", "rsrp_dbm", "unmeasured_pct"
)
SLICE_COLUMNS = _kpis(
    "sla_violation_pct",
    "offered_mbps",
    "throughput_mbps",
    "delay_ms",
    "delay_p99_ms",
    "drop_pct",
    "prb_utilisation_pct",
)

TERMS = {
    "handovers_per_ue_min": "HO: handover.",
    "reestablishments": "Re-estab.: re-establishments, one for each dropped link.",
    "cho_preparations": "CHO prep.: cells prepared for conditional handovers.",
    "upt_mbps": "UPT: user-perceived throughput, the speed at which files arrive.",
    "prb_utilisation_pct": "PRBs: physical resource blocks, the share of the bandwidth in use.",
    "unmeasured_pct": "Unmeasured: time on a cell for which the recording has no level.",
    CELL_CHANGES.name: "Cell changes: handovers plus re-establishments.",
    NET_UTILITY.name: f"Net utility: {NET_UTILITY.meaning}.",
}
"""By KPI, the key to a heading that a newcomer cannot guess."""
APP_MS_TERM = "App ms: the real time that the app took for a run. It affects no KPI."
UTILITY_TERM = "utility: points for the data delivered, less some for each handover and ping-pong."
FALLBACK_TERM = "Fallback %: the decisions that the app left to its simple fallback rule."


def show(*parts: str | Table) -> None:
    """Users' text is never read as markup or escape codes, and nothing is wrapped on its way into a pipe."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    for part in parts:
        console.print(printable(part) if isinstance(part, str) else part)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> Table:
    result = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        result.add_column(printable(heading), justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        result.add_row(*(Text(printable(cell)) for cell in row))
    return result


def show_comparison(comparison: Comparison, with_verdict: bool = True) -> None:
    """Show each entry's means, its differences from the first entry, and the verdict."""
    columns = _columns(comparison)
    headings = ["App", *map(_heading, columns)]
    several_seeds = len(comparison.runs) > 1

    def row(entry: EntryResult) -> list[str]:
        compute_s = entry.compute_s.mean if entry.compute_s else None
        compute = "-" if compute_s is None else f"{1000 * compute_s:.0f}"
        name = f"{entry.label} ({entry.caveat})" if entry.caveat else entry.label
        return [name, *(_estimate(estimate_of(kpi, entry.kpis), kpi) for kpi in columns), compute]

    show(comparison.title + (", means with 95% intervals" if several_seeds else ""))
    show(table([*headings, "App\nms"], map(row, comparison.apps)))
    differences = [
        [entry.label, *(_estimate(estimate_of(kpi, entry.difference), kpi, signed=True) for kpi in columns)]
        for entry in comparison.apps
        if entry.difference
    ]
    if differences:
        # Where all runs of the first entry failed, it has no row and the others have no differences.
        first = next(before for before, entry in pairwise(comparison.apps) if entry.difference)
        how = ", paired by seed (* the interval excludes 0)" if several_seeds else ""
        show(f"Difference from {first.name}{how}", table(headings, differences))
    by_slice = [
        [name, entry.label, *(_estimate(estimates[kpi.name], kpi) for kpi in SLICE_COLUMNS)]
        for entry in comparison.apps
        for name, estimates in entry.by_slice.items()
    ]
    if by_slice:
        by_slice.sort(key=lambda row: row[0])
        show("By slice", table(["Slice", "App", *map(_heading, SLICE_COLUMNS)], by_slice, text_columns=2))
    explained = [*columns, CELL_CHANGES] if NET_UTILITY in columns else columns
    show(*_terms(explained), APP_MS_TERM, "")
    if comparison.shared_seeds_note:
        show(comparison.shared_seeds_note)
    for entry in comparison.apps:
        if entry.fallback_pct and entry.fallback_pct.mean is not None:
            show(f"{entry.label}: its fallback rule made {entry.fallback_pct.mean:.1f}% of its decisions.")
    for entry in comparison.apps:
        if means := [f"{name} {each.mean:.4g}" for name, each in entry.recorded.items() if each.mean is not None]:
            show(f"{entry.label} recorded, on average: {listed(means, MAX_RECORDED)}.")
    if comparison.is_recording:
        show("The recorded row is what the real network did, with measurements and aims that the apps do not have.")
    show(*comparison.notes)
    if with_verdict:
        found = answer(comparison)
        show(f"{found.headline}.", *filter(None, found.first_lines), *found.settings)


def _columns(comparison: Comparison) -> list[Kpi]:
    """The KPIs that matter to this study, and that it has values for."""
    metrics = metric_set(comparison)
    deciding = metrics.shown[0]
    usual = RECORDING_COLUMNS if comparison.is_recording else [*COLUMNS, NET_UTILITY]
    if traffic_kpis(comparison):
        usual = list(metrics.shown)
    usual = [*usual, *energy_kpis(comparison), *preparation_kpis(comparison)]
    named = [deciding, *comparison.own_kpis, *limited_kpis(comparison)]
    return with_values(dict.fromkeys([*(kpi for kpi in named if kpi not in usual), *usual]), comparison.apps)


def show_run(result: RunResult) -> None:
    """Show a run's KPIs, the main ones again for each mobility mode, and what each app did."""
    scores = {"all": result.kpis, **(result.by_mode if len(result.by_mode) > 1 else {})}
    columns = COLUMNS if result.by_mode else RECORDING_COLUMNS
    values = {name: value for name, value in result.kpis if value is not None}
    if result.by_mode:
        # Only a recording has unmeasured time.
        values.pop("unmeasured_pct", None)
    kpis = [[name, _label(name), _number(value)] for name, value in values.items()]
    modes = [
        [mode, *(_number(getattr(score, kpi.name), kpi.decimals) for kpi in columns)] for mode, score in scores.items()
    ]
    show(result.title, table(["KPI", "What it is", "Value"], kpis, text_columns=2))
    if recorded := [[name, f"{each.count:,}", f"{each.mean:.4g}"] for name, each in result.recorded.items()]:
        show(table(["Recorded", "Values", "Mean"], recorded[:MAX_RECORDED]))
    if len(modes) > 1:
        show(table(["UEs", *map(_heading, columns)], modes))
    slices = [
        [name, *(_number(getattr(score, kpi.name), kpi.decimals) for kpi in SLICE_COLUMNS)]
        for name, score in result.by_slice.items()
    ]
    if slices:
        show(table(["Slice", *map(_heading, SLICE_COLUMNS)], slices))
    _show_apps(result)
    if "utility" in values:
        show(UTILITY_TERM)
    show(*_terms(columns if len(modes) > 1 else []), APP_MS_TERM)
    if result.fallback_pct is not None:
        show(FALLBACK_TERM)
    show(*result.notes)


def _show_apps(result: RunResult) -> None:
    """Show what each app did, and why its controls were refused."""
    headings = ["App", "App ms", "Controls", "Refused"]
    rows = [
        [app.name, f"{1000 * app.compute_s:.0f}", str(app.controls), str(sum(app.refused.values()))]
        for app in result.apps
    ]
    if result.fallback_pct is not None:
        headings.append("Fallback %")
        for row, app in zip(rows, result.apps, strict=True):
            row.append(_number(app.fallback_pct, 1))
    show("What the apps did, in the warm-up too:", table(headings, rows))
    refusals = [[app.name, reason, str(count)] for app in result.apps for reason, count in app.refusal_reasons.items()]
    if refusals:
        show(table(["App", "Why controls were refused", "Controls"], refusals, text_columns=2))


def _terms(kpis: Iterable[Kpi]) -> list[str]:
    """The lines that explain the headings of these KPIs."""
    names = {kpi.name for kpi in kpis}
    return [term for name, term in TERMS.items() if name in names]


def _label(name: str) -> str:
    """A built-in KPI in words, with its unit. It is empty for a KPI of the user's."""
    return f"{KPIS[name].title}, {KPIS[name].unit}" if name in KPIS else ""


def _heading(kpi: Kpi) -> str:
    return kpi.heading or f"{kpi.title}\n{kpi.unit}"


def _number(value: float | None, decimals: int = 3, signed: bool = False) -> str:
    if value is None:
        return "-"
    return f"{value:{'+' if signed else ''}z.{0 if isinstance(value, int) else decimals}f}"


def _estimate(estimate: Estimate, kpi: Kpi, signed: bool = False) -> str:
    if signed:
        kpi = precise_for(kpi, estimate)
    text = _number(estimate.mean, kpi.decimals, signed)
    if estimate.mean is None or estimate.ci95 is None:
        return text
    mark = ("*" if abs(estimate.mean) > estimate.ci95 else " ") if signed else ""
    return f"{text} ±{estimate.ci95:.{kpi.decimals}f}{mark}"
