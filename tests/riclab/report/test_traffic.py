"""What the report shows of slices, load, power and sleep, against the frames and KPIs of the same runs."""

import polars as pl
import pytest

import riclab
from ric.sdk import XApp
from riclab import run_detail
from riclab.report import gallery
from riclab.report.answer import answer
from riclab.report.metrics import metric_set

SETTINGS = {"duration_s": 6, "warmup_s": 1, "ues.count": 150}
SLICES = ["broadband", "video", "sensors"]


class Sleeper(XApp):
    def on_start(self):
        self.ccc.sleep([16385, 16386])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Its folder, its comparison and the charts that were drawn, in steps of 2 s. No figure is saved."""
    folder = tmp_path_factory.mktemp("study")
    drawn = {}

    def keep(chart, stem, footer):
        drawn[stem.name] = {panel.name: panel.axes[0] for panel in chart.panels}
        return {}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run_detail, "MAX_LOAD_STEPS", 3)
        patch.setattr("riclab.runs.hash_seed.needs_worker", lambda job: False)
        patch.setattr(gallery, "save", lambda *_: b"<svg/>")
        patch.setattr(gallery, "save_panels", keep)
        comparison = riclab.compare("three-slices", ["none", Sleeper], settings=SETTINGS, seeds=1, jobs=1, out=folder)
    return folder, comparison, drawn


def test_each_slice_has_its_kpis_in_the_figure_and_the_tables(study):
    folder, comparison, drawn = study
    expected = [comparison["none"].by_slice[name]["delay_ms"].mean for name in SLICES]
    assert [label.get_text() for label in drawn["slices"]["sla_violation_pct"].get_yticklabels()] == SLICES
    assert list(drawn["slices"]["delay_ms"].lines[0].get_xdata()) == expected
    table = pl.read_csv(folder / "tables/slices.csv").filter(app="none")
    assert table.select("slice", "delay_ms").rows() == list(zip(SLICES, expected, strict=True))
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert f"<td>{expected[1]:.1f}</td>" in page.partition("<b>video</b>")[2].partition("<b>sensors</b>")[0]
    assert "could not be drawn" not in page


def test_the_load_over_time_is_that_of_the_cells_frame(study):
    cells = riclab.run("three-slices", "none", settings=SETTINGS, frames=True).frames.cells
    by_cell = cells.group_by("cell", step=(pl.col("time_ms") - 1000) // 2000).agg(load=pl.mean("prb_utilisation_pct"))
    steps = by_cell.group_by("step").agg(mean=pl.mean("load"), busiest=pl.max("load")).sort("step")
    for name in "mean", "busiest":
        curve = study[2]["load"][name].lines[0]
        assert list(curve.get_xdata()) == [1, 3, 5]
        assert curve.get_ydata() == pytest.approx(steps[name].to_numpy())


def test_a_slices_violations_over_time_average_to_its_kpi(study):
    _, comparison, drawn = study
    # Every video UE has frames in every second, so all steps weigh the same.
    video = drawn["sla"]["2"]
    assert video.get_title("left") == "video"
    expected = comparison["none"].by_slice["video"]["sla_violation_pct"].mean
    assert video.lines[0].get_ydata().mean() == pytest.approx(expected)
    assert expected > 0


def test_power_and_sleep_over_time_average_to_their_kpis(study):
    folder, comparison, drawn = study
    kpis = comparison["Sleeper"].kpis
    assert 1000 * drawn["energy"]["power"].lines[1].get_ydata().mean() == pytest.approx(kpis["power_w"].mean)
    assert drawn["energy"]["power"].get_ylim()[0] == 0
    always_on, sleeper = drawn["energy"]["asleep"].lines
    assert (always_on.get_ydata()[-1], sleeper.get_ydata()[-1]) == (0, 2)
    assert "energy_kwh" in pl.read_csv(folder / "tables/kpis.csv").columns


def test_energy_is_shown_where_a_cell_sleeps_and_only_energy_is_a_price(row, comparison):
    awake = row("awake", utility=[200, 200], energy_kwh=[2, 2], power_w=[720, 720], asleep_pct=[0, 0])
    sleepy = row("sleepy", utility=[100, 100], energy_kwh=[1, 1], power_w=[360, 360], asleep_pct=[40, 40])
    assert "energy_kwh" not in [kpi.name for kpi in metric_set(comparison(awake)).shown]
    (price,) = answer(comparison(awake, sleepy)).prices
    assert price == "Trade-off: awake does worse than sleepy on energy, by 1.000 kWh (100.0%)."


def test_no_title_reaches_the_next_panel(study):
    titles = [axes._left_title.get_window_extent() for axes in study[2]["kpis"].values()]
    assert [each.count_overlaps(titles) for each in titles] == [1] * len(titles)
