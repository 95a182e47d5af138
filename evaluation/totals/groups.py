"""Which series each total holds, and the totals' history as a panel of its own."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from nightcast.evaluation.ends import SeriesEnds
from nightcast.models.grid import fill_by_season, series_starts
from nightcast.schemas.errors import InputError
from nightcast.schemas.layout import Layout
from nightcast.schemas.panel import column, columns
from nightcast.schemas.plan import Problem
from nightcast.schemas.study import ALL

# A total is unknown at a step where this share more of its series than usual have no value.
MOST_MISSING = 0.1
MOST_INPUTS, MOST_CELLS = 4, 50_000_000
BLANK = "(blank)"


@dataclass(frozen=True)
class Groups:
    """A total goes by a code, since two levels may both have one called "North"."""

    members: pd.DataFrame  # total, series
    names: pd.DataFrame  # by code: level, series

    @classmethod
    def of(cls, frame: pd.DataFrame, layout: Layout, totals: tuple[tuple[str, ...], ...]) -> Self:
        firsts = frame.iloc[series_starts(frame)[:-1]]
        series, keys = firsts["series"].astype(str).to_numpy(), layout.series
        parts = [layout.series_parts.get(name) or name.split("/", len(keys) - 1) for name in series]
        values = dict(zip(keys, map(pd.Series, zip(*parts, strict=True)), strict=False))
        for label in columns(frame.columns, "static"):
            written = (
                firsts[label]
                .astype(object)
                .map(lambda v: f"{v:.15g}" if isinstance(v, float) else v, "ignore")
            )
            values[label.removeprefix(column("static", ""))] = written.fillna(BLANK).reset_index(drop=True)
        values[ALL] = values.get(ALL, pd.Series(ALL, range(len(series))))
        listed = []
        for entry in totals:
            if absent := [name for name in entry if name not in values]:
                raise InputError(
                    f'totals: "{absent[0]}" is not among the columns {", ".join(values)}. Name one of those.'
                )
            name = pd.concat([values[key] for key in entry], axis=1).astype(str).agg("/".join, axis=1)
            listed.append(
                pd.DataFrame({"level": "/".join(entry), "name": name, "series": series}).sort_values("name")
            )
        rows = pd.concat(listed, ignore_index=True)
        rows["total"] = rows.groupby(["level", "name"], sort=False).ngroup().map("{:07d}".format)
        names = (
            rows.drop_duplicates("total")
            .set_index("total")[["level", "name"]]
            .rename(columns={"name": "series"})
        )
        return cls(rows[["total", "series"]], names)

    def matrix(self, totals: pd.DataFrame, lines: pd.DataFrame, keys: list[str]) -> sparse.csr_array:
        """[totals, lines] 1 where a line belongs to a total and agrees with it in these other columns."""

        def numbered(rows: pd.DataFrame, name: str, number: str) -> pd.DataFrame:
            own = rows[keys].astype(str).assign(**{name: rows["series"].astype(str)})
            return own.assign(**{number: np.arange(len(rows))})

        pairs = numbered(lines, "series", "column").merge(self.members, on="series")
        pairs = pairs.merge(numbered(totals, "total", "row"), on=["total", *keys])
        return sparse.csr_array(
            (np.ones(len(pairs)), (pairs["row"], pairs["column"])), (len(totals), len(lines))
        )

    def named(self, table: pd.DataFrame) -> pd.DataFrame:
        """With `level` and each total's name in place of its code."""
        names = self.names.loc[table["series"].astype(str)].set_axis(table.index)
        return pd.concat([names, table.drop(columns="series").astype({"target": str})], axis=1)

    def add_up(self, frame: pd.DataFrame, layout: Layout, problem: Problem, last: int) -> pd.DataFrame:
        """The totals' panel up to step `last`, with the average of a few known inputs.

        Gaps and late rows are filled by the season. A series adds nothing before it begins or after it has stopped.
        """
        ends, starts = SeriesEnds.of(frame, problem.step_days, problem.horizon), series_starts(frame)
        count, own_steps = len(starts) - 1, frame["step"].to_numpy()
        steps = np.arange(max(own_steps.min(), last - MOST_CELLS // count), last + 1)
        series = np.repeat(np.arange(count), np.diff(starts))
        inside = (own_steps >= steps[0]) & (own_steps <= last)
        matrix = self.matrix(self.names.index.to_frame(False, "series"), frame.iloc[starts[:-1]], [])
        stops = np.full(count, ends.origin)
        stops[series[ends.lasts[ends.has_stopped]]] = own_steps[ends.lasts[ends.has_stopped]]

        def laid_out(label: str) -> np.ndarray:
            values = np.full((count, len(steps)), np.nan)
            values[series[inside], own_steps[inside] - steps[0]] = frame[label].to_numpy()[inside]
            return values

        totals = {}
        for label in columns(frame.columns, "target"):
            values = laid_out(label)
            is_live = np.maximum.accumulate(~np.isnan(values), axis=1) & (steps <= stops[:, None])
            is_missing = is_live & np.isnan(values)
            if (gapped := is_missing.any(axis=1)).any():
                edges = np.arange(gapped.sum() + 1) * len(steps)
                values[gapped] = fill_by_season(values[gapped].reshape(-1, 1), edges, problem.season).reshape(
                    -1, len(steps)
                )
            live = matrix @ is_live
            missing = pd.DataFrame(matrix @ is_missing).div(live)
            is_known = missing.le(missing.median(axis=1) + MOST_MISSING, axis=0).to_numpy()
            totals[label] = np.where(is_known, matrix @ np.where(is_live, values, 0.0), np.nan)
        has_begun = np.maximum.accumulate(np.isfinite(list(totals.values())).any(axis=0), axis=1)
        numeric = [label for label in columns(frame.columns, "known") if frame[label].dtype != "category"]
        for label in numeric[:MOST_INPUTS]:
            values = laid_out(label)
            with np.errstate(invalid="ignore"):
                totals[label] = matrix @ np.nan_to_num(values) / (matrix @ ~np.isnan(values))
        total, position = np.nonzero(has_begun)
        keys = {
            "series": pd.Categorical.from_codes(total, self.names.index).remove_unused_categories(),
            "step": steps[position],
            "time": layout.calendar.times(steps)[position],
        }
        return pd.DataFrame(keys | {label: values[has_begun] for label, values in totals.items()})
