import pandas as pd

from nightcast.reports.numbers import number


def test_the_page_opens_on_the_grand_total(chain):
    ahead = chain.page.table("ahead")
    assert ahead["Mean"].tolist() == [number(each) for each in chain.forecast.groupby("time")["mean"].sum()]
    assert "q97.5" in ahead
    assert "Total sales 7 steps ahead" in chain.page.text and "The total of 6 series." in chain.page.text
    assert chain.page.table("sums")["Mean"].tolist() == [number(chain.forecast["mean"].sum())]


def test_each_level_is_scored(chain):
    levels = chain.page.table("levels").query("Period == 'step'").set_index("Level")
    assert levels["Series"].to_dict() == {"all": "1", "region": "2"}
    rows = pd.read_parquet(chain.folder / "details/totals_backtest.parquet").query("level == 'all'")
    miss = number((rows["forecast"] - rows["actual"]).abs().mean())
    assert levels["MAE"]["all"] == miss
    assert f"Average miss in the backtest{miss}" in chain.page.text


def test_the_input_that_matters_leads_the_drivers(chain):
    assert chain.page.table("drivers")["Input"].tolist() == ["<i>offer", "noise"]
