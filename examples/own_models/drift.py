"""A class on the model contract. This one learns nothing in advance, and gives quantiles of its own."""

import numpy as np
from scipy.stats import norm

from nightcast.models import LEVELS, Forecast, LocalModel, Windows


class Drift(LocalModel):
    """Repeat the last season, plus the average change over a season."""

    damping: float = 1.0

    def forecast(self, windows: Windows) -> Forecast:
        season, history = windows.problem.season, windows.history
        changes = history[:, season:] - history[:, :-season]
        seasons_ahead, phase = np.divmod(np.arange(windows.horizon), season)
        growth = self.damping * np.nanmean(changes, axis=1, keepdims=True) * (seasons_ahead + 1)
        point = history[:, phase - season] + growth
        spread = np.nanstd(changes, axis=1, keepdims=True) * np.sqrt(seasons_ahead + 1)
        return Forecast(point, quantiles=point[:, :, None] + spread[:, :, None] * norm.ppf(LEVELS))
