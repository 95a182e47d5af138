"""Forecast one case with AutoGluon. `accuracy.py` runs this with the Python of an environment that has it."""

import sys
from pathlib import Path

import pandas as pd
from autogluon.timeseries import TimeSeriesDataFrame, TimeSeriesPredictor
from cases import CASES

name, data, scratch = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
case = CASES[name]
tidy = case.tidy(data, scratch)
left = tidy.groupby("series").cumcount(ascending=False)


def frame(rows):
    return TimeSeriesDataFrame.from_data_frame(rows, id_column="series", timestamp_column="time")


predictor = TimeSeriesPredictor(
    target="value",
    prediction_length=case.horizon,
    known_covariates_names=case.known,
    eval_metric="MASE",
    eval_metric_seasonal_period=case.season,
    path=str(scratch / f"autogluon-{name}"),
)
predictor.fit(
    frame(tidy[left >= case.horizon * case.origins]),
    presets="medium_quality",
    excluded_model_types=["Chronos", "Chronos2", "Toto", "Toto2"],
    time_limit=120,
)

# Every origin is handed over at once as a series of its own, which is AutoGluon's quickest way.
pasts, futures = [], []
for block in range(1, case.origins + 1):
    named = tidy.assign(series=tidy["series"] + f"|{block}")
    pasts.append(named[left >= block * case.horizon])
    futures.append(named[(left < block * case.horizon) & (left >= (block - 1) * case.horizon)])
known = frame(pd.concat(futures).drop(columns="value")) if case.known else None
made = pd.DataFrame(predictor.predict(frame(pd.concat(pasts)), known)).reset_index()
forecasts = {
    "series": made["item_id"].str.rpartition("|")[0],
    "time": made["timestamp"],
    "forecast": made["0.5"],
}
pd.DataFrame(forecasts).to_csv(scratch / f"autogluon-{name}.csv", index=False)
