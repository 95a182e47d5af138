"""Let the intervals learn from issued forecasts, whose inputs may be worse than those of the backtest."""

import numpy as np
import pandas as pd

from nightcast.evaluation.origins import SMALL_COUNT, lead_blocks
from nightcast.evaluation.significance import count_independent
from nightcast.schemas.plan import Widening

NIGHTS = 28
# How many independent errors the backtest's intervals count as. A calm month says little of the next one, so it
# takes more to narrow them.
TO_WIDEN, TO_NARROW = 8.0, 64.0
NARROWEST, WIDEST = 0.6, 5.0


def learn_widening(scored: pd.DataFrame, horizon: int) -> Widening:
    """What would have made the 80% interval hold its share. `scored` is the ledger with its actuals."""
    rows = scored[~scored["shadow"] & scored["night"].isin(np.unique(scored["night"])[-NIGHTS:])]
    error = rows["actual"] - rows["forecast"]
    reach = (rows["hi_80"].where(error > 0, rows["lo_80"]) - rows["forecast"]).abs()
    # An interval of small counts holds more than its share however narrow it is.
    is_count = (rows["lo_80"] % 1 == 0) & (rows["hi_80"] % 1 == 0) & (rows["forecast"].abs() < SMALL_COUNT)
    needed = (error.abs() / reach * rows.get("widened", 1.0)).clip(upper=100)
    rows = rows.assign(needed=needed)[needed.notna() & ~is_count]
    return {str(target): _by_lead(own, horizon) for target, own in rows.groupby("target")}


def _by_lead(rows: pd.DataFrame, horizon: int) -> list[float]:
    def pulled(own: pd.DataFrame, toward: float) -> float:
        if own.empty:
            return toward
        leads = own["lead"].nunique()
        count = count_independent(own["time"].nunique() / leads, own["series"].nunique(), leads)
        found = np.clip(own["needed"].quantile(0.8), NARROWEST, WIDEST)
        share = count / (count + (TO_WIDEN if found > 1 else TO_NARROW))
        return float(found**share * toward ** (1 - share))

    overall, blocks = pulled(rows, 1.0), lead_blocks(horizon)
    # The blocks share the evidence that `overall` has used, so each moves only half way.
    own = [np.sqrt(overall * pulled(rows[rows["lead"].isin(block + 1)], overall)) for block in blocks]
    return np.interp(np.arange(horizon), [block.mean() for block in blocks], own).round(3).tolist()
