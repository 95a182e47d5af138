"""Sums over time. Their intervals allow for errors that run the same way at neighbouring leads."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import gammaincinv, ndtri

from nightcast.evaluation.calibration import INTERVALS, TRUST_IN_OWN
from nightcast.evaluation.origins import Origins
from nightcast.evaluation.published import PUBLISHED_INTERVALS, quantile_name
from nightcast.evaluation.significance import count_independent, stretch_of
from nightcast.models.forecast import Forecast
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.errors import InputError
from nightcast.schemas.study import WHOLE_HORIZON

# The correlation of two leads' errors, before the backtest has shown any.
USUAL_CORRELATION = 0.4
# The end of a backtest cuts its last horizons short. A deadline's differ too, but only as February does from March.
LEAST_OF_HORIZON = 0.9


def fit_sum_widths(origins: Origins, forecast: Forecast) -> list[float]:
    """[leads] the width that held 80% of the sums of so many steps, as a share of the sum of their widths."""
    errors, deviations = origins.actual - forecast.expected, _deviations(origins, forecast)
    lengths, widths, ratio = np.unique(np.geomspace(1, origins.horizon, 5).round().astype(int)), [], 1.0
    series = len(np.unique(origins.codes("series")))
    for length in lengths:
        error, deviation = (
            np.lib.stride_tricks.sliding_window_view(each, length, axis=1)[:, :: max(length // 2, 1)].sum(
                axis=2
            )
            for each in (errors, deviations)
        )
        # A length that was never scored keeps the correction of the last that was.
        if (scored := np.isfinite(error) & (deviation > 0)).any():
            count = count_independent(
                len(np.unique(stretch_of(origins)[scored.any(axis=1)])), series, origins.horizon / length
            )
            needed = np.quantile(
                np.abs(error[scored]) / deviation[scored], min(0.8 * (1 + 0.5 / count), 0.95)
            )
            ratio = np.clip(needed / ndtri(0.9) / _usual_width(length), 0.25, 4) ** (
                count / (count + TRUST_IN_OWN / 2)
            )
        widths.append(ratio * _usual_width(length))
    return np.interp(np.log(np.arange(1, origins.horizon + 1)), np.log(lengths), widths).round(4).tolist()


def sum_over_time(
    origins: Origins,
    forecast: Forecast,
    widths: list[float] | None,
    periods: Sequence[str],
    calendar: Calendar,
    levels: Sequence[float] = (),
) -> pd.DataFrame:
    """A row for each window and whole period among its delivered leads, with the numbers and `actual`."""
    deviations, parts = _deviations(origins, forecast), []
    is_listed = ~np.isnan(origins["last"][:, 0])
    spans = origins.windows[is_listed].groupby(["step", "first_lead", "last_lead"]).groups
    longest = max((last - first + 1 for _, first, last in spans), default=0)
    for (step, first, last), rows in spans.items():
        times = calendar.times(np.arange(step + first - 1, step + last + 2))
        for period, start, end in _whole_periods(times, periods):
            if period == WHOLE_HORIZON and end + 1 < LEAST_OF_HORIZON * longest:
                continue
            leads = np.ix_(rows, np.arange(first - 1 + start, first + end))
            width = np.take(widths, end - start, mode="clip") if widths else _usual_width(end - start + 1)
            mean, deviation = forecast.expected[leads].sum(axis=1), width * deviations[leads].sum(axis=1)
            numbers = _numbers(mean, deviation, origins["floor"][rows, 0] >= 0, levels)
            is_mean = np.isclose(forecast.point[leads], forecast.expected[leads]).all(axis=1)
            numbers["forecast"] = np.where(is_mean, mean, numbers["forecast"])
            own = origins.windows.loc[rows, ["series", "target", "origin"]]
            span = {"period": period, "start": times[start + 1], "end": times[end + 1]}
            parts.append(own.assign(**span, **numbers, actual=origins.actual[leads].sum(axis=1)))
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True) if parts else pd.DataFrame()


def check_periods(periods: Sequence[str], calendar: Calendar) -> None:
    for period in (period for period in periods if period != WHOLE_HORIZON):
        if calendar.unit == "row":
            raise InputError(
                f"sums: the table runs in row order, so it can be summed only over the {WHOLE_HORIZON}."
            )
        try:
            pd.Grouper(freq=period)
        except ValueError:
            raise InputError(
                f'sums: "{period}" is not {WHOLE_HORIZON}, or a frequency such as D, W, MS, QS or YS.'
            ) from None


def _whole_periods(times: pd.Index, periods: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """The first and last position in each. `times` has a step more at each end, which positions do not count."""
    for period in periods:
        if period == WHOLE_HORIZON:
            yield period, 0, len(times) - 3
            continue
        positions = pd.Series(np.arange(len(times)) - 1, times).groupby(pd.Grouper(freq=period))
        for start, end in positions.agg(["min", "max"]).dropna().astype(int).to_numpy()[1:-1]:
            yield period, start, end


def _usual_width(length: int) -> float:
    return float(np.sqrt(USUAL_CORRELATION + (1 - USUAL_CORRELATION) / length))


def _deviations(origins: Origins, forecast: Forecast) -> np.ndarray:
    """[windows, H] standard deviations. A small count's interval is often rounded to nothing, but it still varies."""
    deviations = (forecast.quantile(0.9) - forecast.quantile(0.1)) / (2 * ndtri(0.9))
    is_count = origins.is_small_count & (origins["lowest"] < origins["highest"])
    return np.where(is_count, np.fmax(deviations, np.sqrt(np.abs(forecast.expected))), deviations)


def _numbers(
    mean: np.ndarray, deviation: np.ndarray, is_positive: np.ndarray, levels: Sequence[float]
) -> dict[str, np.ndarray]:
    """From a gamma distribution where the sum cannot be negative, and else from a normal one."""
    is_gamma = is_positive & (mean > 0) & (deviation > 1e-6 * mean)
    shape, scale = (mean[is_gamma] / deviation[is_gamma]) ** 2, deviation[is_gamma] ** 2 / mean[is_gamma]

    def quantile(level: float) -> np.ndarray:
        values = mean + ndtri(level) * deviation
        values[is_gamma] = scale * gammaincinv(shape, level)
        return np.where(is_positive, np.maximum(values, 0), values)

    numbers = {"forecast": np.where(np.isnan(deviation), mean, quantile(0.5))}
    for interval in PUBLISHED_INTERVALS:
        numbers[f"lo_{interval}"], numbers[f"hi_{interval}"] = map(quantile, INTERVALS[interval])
    return numbers | {"mean": mean} | {quantile_name(level): quantile(level) for level in sorted(levels)}
