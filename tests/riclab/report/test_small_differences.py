import pytest

from ric_schemas.kpis import KPIS
from riclab.cli.tables import show_comparison
from riclab.report.paper_tables import write_tables
from riclab.report.wording import precise_for
from riclab.results import Estimate

THROUGHPUT = KPIS["throughput_mbps"]


@pytest.mark.parametrize(
    ("differences", "decimals"),
    [
        ([0.5, 0.51, 0.52], 2),
        ([-0.0020, -0.0021, -0.0022], 3),
        ([0.002, -0.003, 0.004], 2),
        ([0.002], 2),
        ([0, 0, 0], 2),
        ([1e-15, 1e-15, 1e-15], 5),
    ],
)
def test_only_a_clear_difference_that_would_read_as_zero_gets_more_decimals(differences, decimals):
    assert precise_for(THROUGHPUT, Estimate.of(differences)).decimals == decimals


def test_tables_show_the_size_of_a_small_clear_difference(row, comparison, capsys, tmp_path):
    first = row("first", throughput_mbps=[5, 6, 7], utility=[100, 110, 120])
    second = row("second", throughput_mbps=[5.0020, 6.0021, 7.0022], utility=[101, 111, 121])
    differences = {name: estimate.minus(first.kpis[name]) for name, estimate in second.kpis.items()}
    result = comparison(first, second.model_copy(update={"difference": differences}))

    show_comparison(result)
    write_tables(result, tmp_path)

    assert "+0.002 ±0.000*" in capsys.readouterr().out
    assert "0.002" in next(tmp_path.rglob("gaps.tex")).read_text()
