from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ric_schemas.errors import InputError
from riclab.traces.lines import LINE
from riclab.traces.table import Table
from riclab.traces.values import Clock, Identities, identifiers, numbers, quantities, times_ms


def column(*texts):
    return Table(Path("log"), pl.DataFrame({"x": texts}).with_row_index(LINE, offset=2))


def test_levels_are_read_however_they_are_written():
    table = column("-85.5", "-85,5", "\N{MINUS SIGN}85.50", "-85.5 dBm", "-85,500", "-", "", "N/A")
    assert numbers(table, "x", "dBm").to_list() == [-85.5] * 5 + [None] * 3


def test_identifiers_may_have_zero_decimals_or_thousands_separators():
    table = column("110194", "110194.0", "110194,00", "110,194", "110.194", "110 194", "110,194.00", "0110194")
    assert identifiers(table, "x", 2**36).to_list() == [110194] * 8


def test_sentinels_are_no_identifiers():
    assert identifiers(column("-1", "2147483647", "2147483647.0", "-"), "x", 2**36).to_list() == [None] * 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [("abc", "is not a number"), ("1.5", "is not a whole"), ("2.82E+07", "may have lost"), ("213.000", "could have")],
)
def test_a_doubtful_identifier_is_named_with_its_line(text, cause):
    with pytest.raises(InputError) as error:
        identifiers(column("1", text), "x", 2**36)
    assert str(error.value).startswith(f"log, line 3: x {text!r} {cause}")


@given(
    start=st.datetimes(datetime(2010, 1, 1), datetime(2040, 1, 1)),
    seconds=st.lists(st.integers(0, 10**8), max_size=5),
    form=st.sampled_from(
        ["%Y.%m.%d_%H.%M.%S", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %I:%M:%S %p", "%d %b %Y %H:%M:%S", "%B %d, %Y %H:%M:%S"]
    ),
)
def test_times_count_from_the_first_row(start, seconds, form):
    texts = [(start + timedelta(seconds=second)).strftime(form) for second in [0, *seconds]]
    assert times_ms(column(*texts), "x").to_list() == [1000 * second for second in [0, *seconds]]


@pytest.mark.parametrize(
    ("first", "second", "elapsed_ms"),
    [
        ("01/02/2024 9:00:00", "01/02/2024 9:00:01,5", 1500),
        ("12.01.2024 23:59:59", "13.01.2024 00:00:00", 1000),
        ("1/31/2024 11:59:59 PM", "2/1/2024 12:00:00 AM", 1000),
        ("2024-03-31T01:59:59+01:00", "2024-03-31T03:00:00+02:00", 1000),
    ],
)
def test_rows_settle_the_order_of_day_and_month_where_it_matters(first, second, elapsed_ms):
    assert times_ms(column(first, second), "x").to_list() == [0, elapsed_ms]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("02/02/2024 00:00:00", "day or its month first"),
        ("01/02/2024 23:59", "with seconds"),
        ("45323.5", "not a date"),
    ],
)
def test_a_doubtful_time_is_named_with_its_line(second, cause):
    with pytest.raises(InputError, match=f"line 3: x '{second}' .*{cause}"):
        times_ms(column("01/02/2024 23:59:59", second), "x")


@pytest.mark.parametrize(
    ("blocks", "elapsed_s"),
    [
        ([["23:59:58", "23:59:59"], ["0:00:01"]], [0, 1, 3]),
        ([["31/01/2024 0:00:00"], ["01/02/2024 0:00:00"]], [0, 86_400]),
        ([["2024-01-31T00:00:00.5"], ["31 Jan 2024 00:00:02.5"]], [0, 2]),
    ],
)
def test_a_clock_runs_on_from_block_to_block(blocks, elapsed_s):
    clock = Clock()
    assert [ms / 1000 for block in blocks for ms in clock.elapsed_ms(column(*block), "x")] == elapsed_s


def test_an_earlier_block_settles_the_decimal_mark_for_later_ones():
    def second(*blocks):
        first, later = map(column, blocks)
        later.settled = first.settled
        quantities(first, "x")
        return quantities(later, "x").to_list()

    assert second("2,5", "1.250") == second("2.5", "1,250") == [1250]
    with pytest.raises(InputError, match="other rows have the other"):
        second("1.250", "1.250,5")


def test_an_identity_keeps_its_code_in_any_block_and_spelling():
    cells = Identities()
    assert cells.read(column("7", "8", "-"), "x").to_list() == [0, 1, None]
    assert cells.read(column(" 008", "7.0", "-1", "9"), "x").to_list() == [1, 0, None, 2]
    assert cells.read(column("c1/B2", "7", "-1"), "x").to_list() == [3, 0, None]
