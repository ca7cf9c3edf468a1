"""Results as HTML, for the page and for notebooks. The templates escape all text."""

from base64 import b64encode
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from riclab.report import wording
from riclab.report.answer import answer, relative
from riclab.report.metrics import metric_set, slice_kpis, slice_rows, with_values
from riclab.report.ranking import breaches
from riclab.results import Comparison, RunResult, describe, estimate_of

MAX_TABLE_ROWS = 200


def render(template: str, comparison: Comparison, **values: object) -> str:
    """Fill a template with `values`, and with what every view of a comparison needs."""
    comparison = comparison.with_means_on_shared_seeds()
    rows = comparison.compared_rows()
    values |= {
        "comparison": comparison,
        "rows": rows,
        "answer": answer(comparison),
        "shown": with_values(metric_set(comparison).shown, rows),
        "slices": slice_rows(rows),
        "slice_kpis": slice_kpis(rows),
        "labels": wording.labels(row.name for row in rows),
    }
    return _environment().get_template(template).render(values)


def notebook_html(result: Comparison | RunResult) -> str:
    if isinstance(result, RunResult):
        return _environment().get_template("run.html").render(result=result)
    return render("notebook.html", result)


@cache
def _environment() -> Environment:
    loader = PackageLoader(__package__)
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "short": wording.short,
        "number": wording.number,
        "precise_for": wording.precise_for,
        "p": wording.p_value,
        "describe": describe,
        "base64": lambda content: b64encode(content).decode(),
        "relative": relative,
    }
    environment.globals |= {
        "breaches": breaches,
        "counted": wording.counted,
        "estimate_of": estimate_of,
        "MAX_ROWS": MAX_TABLE_ROWS,
        "NOTHING": wording.NOTHING,
    }
    return environment
