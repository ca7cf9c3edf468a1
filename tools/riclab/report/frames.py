"""Results as a data frame, with a row for each run."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from ric_schemas.kpis import Kpis
from riclab.outputs import output_file
from riclab.results import Comparison, EntryResult, Point, RunResult, describe
from riclab.traces.flat_tables import as_text

FORMAT_VERSION = 1

_KPIS = {
    name: pl.Int64 if field.annotation in (int, int | None) else pl.Float64 for name, field in Kpis.model_fields.items()
}
_MEASURED = _KPIS | {"compute_s": pl.Float64, "fallback_pct": pl.Float64}


def as_comparison(result: Comparison | RunResult) -> Comparison:
    if isinstance(result, Comparison):
        return result
    row = EntryResult.of("+".join(app.name for app in result.apps), [result], None)
    return Comparison(
        scenario=result.scenario, seeds=(result.seed,), simulated_s=result.simulated_s, apps=(row,), notes=result.notes
    )


def to_frame(result: Comparison | RunResult) -> pl.DataFrame:
    """A run that failed has its error, and null KPIs. The real network's row has no seed."""
    comparison = as_comparison(result)
    errors = {(each.name, describe(each.point), each.seed): each.error for each in comparison.failures}
    schema = {"app": pl.String, "ranked": pl.Boolean, "seed": pl.Int64, **_MEASURED, "error": pl.String}
    columns: dict[str, list[Any]] = {name: [] for name in schema}
    points: list[Point] = []

    def add(point: Point, count: int, values: Mapping[str, Sequence[object]]) -> None:
        points.extend([point] * count)
        for name, column in columns.items():
            column.extend(values.get(name, [None] * count))

    for row in comparison.apps:
        seeds, point = comparison.seeds if row.ranked else (None,), describe(row.point)
        estimates = row.kpis | {"compute_s": row.compute_s, "fallback_pct": row.fallback_pct}
        values: dict[str, Sequence[object]] = {name: each.values for name, each in estimates.items() if each}
        values |= {"app": [row.name] * len(seeds), "ranked": [row.ranked] * len(seeds), "seed": seeds}
        values["error"] = [None if seed is None else errors.get((row.name, point, seed)) for seed in seeds]
        add(row.point, len(seeds), values)

    with_rows = {(row.name, describe(row.point)) for row in comparison.apps}
    for each in comparison.failures:
        if (each.name, describe(each.point)) not in with_rows:
            add(each.point, 1, {"app": [each.name], "ranked": [True], "seed": [each.seed], "error": [each.error]})

    swept = [_swept(key, [point.get(key) for point in points]) for key in (points[0] if points else ())]
    scenario = pl.lit(comparison.scenario).alias("scenario")
    return pl.DataFrame(columns, schema).select(scenario, "app", *swept, pl.exclude("app"))


def write_runs(comparison: Comparison, folder: Path) -> None:
    frame = to_frame(comparison).with_columns(format_version=FORMAT_VERSION)
    with output_file(folder / "runs.parquet", overwrite=True) as draft, draft.open("wb") as file:
        frame.write_parquet(file)
    with output_file(folder / "runs.csv", overwrite=True) as draft, draft.open("wb") as file:
        as_text(frame.lazy()).sink_csv(file)


def _swept(key: str, values: Sequence[object]) -> pl.Series:
    """Values of mixed kinds, lists and tables become JSON text."""
    kinds = {type(value) for value in values if value is not None}
    if not (kinds <= {int, float} or kinds in ({bool}, {str})):
        values = [None if value is None else json.dumps(value) for value in values]
    return pl.Series(key, values, strict=False)
