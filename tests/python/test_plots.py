"""What a result shows: its tables, plots and summary, in a script and in a real notebook kernel."""

import pickle
import shutil
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from nbclient import NotebookClient

import nightcast
from nightcast.reports.notebook import choose_subject

EXAMPLE = Path(__file__).parents[2] / "examples/forecast.ipynb"
MARKUP = "<script>$x^$</script>"


@pytest.fixture(scope="module")
def rows(make_stores):
    rows = make_stores().replace("store 2", MARKUP)
    rows.loc[350, "units"] = 9000
    return rows.assign(cost=rows["units"] / 2)


@pytest.fixture(scope="module")
def result(rows, tmp_path_factory):
    """One that has outlived its folder and its process."""
    folder = tmp_path_factory.mktemp("artifacts")
    settings = {"target": ["units", "cost"], "series": "store", "horizon": 7, "models": ["ridge"]}
    result = nightcast.run(rows, artifacts=folder, **settings)
    shutil.rmtree(folder)
    return pickle.loads(pickle.dumps(result))


def lines_of(figure):
    assert isinstance(figure, Figure)
    figure.draw_without_rendering()
    return {line.get_label(): line.get_ydata() for line in figure.axes[0].lines}


def test_a_plot_has_the_history_the_suspects_the_forecast_and_its_intervals(result, rows):
    figure = result.plot("store 7")
    lines, ahead = lines_of(figure), result.forecast.query("series == 'store 7' and target == 'units'")
    np.testing.assert_array_equal(lines["Actual"][-30:], rows["units"][-30:])
    np.testing.assert_array_equal(lines["Forecast"], ahead["forecast"])
    assert list(lines["Set aside"]) == list(result.suspects.query("target == 'units'")["value"]) == [9000]
    tops = {band.get_label(): band.get_paths()[0].vertices[:, 1].max() for band in figure.axes[0].collections}
    assert tops == {"95% interval": ahead["hi_95"].max(), "80% interval": ahead["hi_80"].max()}


def test_with_no_name_and_no_total_the_largest_series_is_plotted(result, rows):
    assert result.totals.empty and "forecast" in result.totals
    assert result.plot().axes[0].get_title("left") == "units for store 7"
    assert lines_of(result.plot("cost"))["Actual"][-1] == rows["cost"].iloc[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "Store7"}, 'There is no series or total "Store7". Did you mean "store 7" or "store 1"?'),
        ({"name": 12}, f'Choose "{MARKUP}", "store 1" or "store 7".'),
        ({"target": "unit"}, 'There is no target "unit". Did you mean "units"?'),
    ],
)
def test_an_unknown_name_is_answered_with_the_nearest(result, arguments, message):
    with pytest.raises(nightcast.InputError) as refusal:
        result.plot(**arguments)
    assert message in str(refusal.value)


def test_totals_sums_and_drivers_are_tables_and_the_grand_total_is_the_default_plot(stores, tmp_path):
    stores["+heat"] = np.random.default_rng(1).normal(size=len(stores))
    settings = {"target": "units", "series": "store", "static": "region", "past": "+heat", "horizon": 7}
    settings |= {"models": ["ridge"], "totals": ["all", "region"], "sums": ["horizon"], "artifacts": tmp_path}
    for result in (nightcast.run(stores, **settings), nightcast.retrain(stores, **settings)):
        for name, members in ((None, stores), ("north", stores.query("region == 'north'"))):
            lines = lines_of(result.plot(name))
            np.testing.assert_allclose(lines["Actual"][-30:], members.groupby("day")["units"].sum()[-30:])
            own = result.totals[result.totals["series"] == (name or "all")]
            np.testing.assert_array_equal(lines["Forecast"], own["forecast"])
        week = result.sums.set_index("series")["mean"]["store 7"]
        assert week == pytest.approx(result.forecast.query("series == 'store 7'")["mean"].sum())
        assert "+heat" in list(result.drivers["input"]) and len(result.parts)


def test_a_name_that_several_levels_share_is_the_series_or_else_needs_its_level():
    shared = [("series", "a/1"), ("series", "7"), ("depot", "7"), ("depot", "north"), ("region", "north")]
    ahead = pd.DataFrame(shared, columns=["level", "series"]).assign(target="units")

    def choose(name, level=None):
        subject = choose_subject(ahead, ["units"], name, None, level)
        return subject.level, subject.series

    assert [choose(("a", 1)), choose(7), choose(7, "depot")] == shared[:3]
    with pytest.raises(nightcast.InputError, match='"north" is a total by "depot" or "region"'):
        choose("north")


def test_the_leaderboard_has_each_models_test_score_best_first(result):
    scores = {name: model["test"]["mase"] for name, model in result.metrics["models"].items()}
    assert list(result.leaderboard["model"]) == sorted(scores, key=scores.get)
    assert list(result.leaderboard["mase"]) == sorted(scores.values())


def test_in_the_summary_and_the_plot_a_users_text_stays_text(result):
    html = result._repr_html_()
    assert "&lt;script&gt;$x^$" in html and "<script" not in html and "mathjax_ignore" in html
    assert result.verdict in repr(result)
    figure = result.plot(MARKUP)
    assert len(lines_of(figure)["Forecast"]) == 7 and MARKUP in figure.axes[0].get_title("left")


def test_a_classifier_has_a_summary_and_no_plot(stores, tmp_path):
    settings = {"task": "classify", "target": "region", "models": ["logistic"], "artifacts": tmp_path}
    result = nightcast.run(stores[["units", "region"]], **settings)
    assert "<th>Accuracy</th>" in result._repr_html_()
    with pytest.raises(nightcast.InputError, match="no forecast to plot"):
        result.plot()


@pytest.mark.slow
def test_the_example_notebook_runs_and_shows_each_plot_once(tmp_path):
    notebook = nbformat.read(EXAMPLE, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit it without its outputs"
    further = {
        "figure = result.plot()": 1,
        "for _ in range(2): result.plot()": 2,
        "import matplotlib.pyplot as plt; plt.close(plt.figure())": 0,
        "result.plot('co2')": 1,
        "assert result.record['failed'] == {}": 0,
        "assert nightcast.run(frame, target='co2', horizon=26, models=models).folder == result.folder": 0,
    }
    notebook.cells += map(nbformat.v4.new_code_cell, further)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = {cell.source: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}
    for source, count in (further | {"result.plot()": 1}).items():
        assert ["image/png" in output.data for output in outputs[source]] == [True] * count, source
    (summary,) = next(own for source, own in outputs.items() if source.endswith("\nresult"))
    assert all(f"<td>{name}</td>" in summary.data["text/html"] for name in ("huber", "growth", "ridge"))
