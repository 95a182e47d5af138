"""Make the series' means and the totals' forecasts agree, and give the totals their intervals."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.special import ndtri

from nightcast.evaluation.calibration import calibrate
from nightcast.evaluation.ensemble import DISAGREEMENT
from nightcast.evaluation.origins import Origins
from nightcast.models.forecast import LEVELS, Forecast
from nightcast.schemas.selection import LevelFit


def reconciled_means(
    origins: Origins, forecast: Forecast, matrix: sparse.csr_array, gaps: np.ndarray, strength: float
) -> np.ndarray:
    """[windows, H] Each series takes a share of the `gaps` between its totals' own forecasts and their sums.

    By weighted least squares, with S the matrix and V the series' variances:

        mean + V Sᵀ (S V Sᵀ + diag(S V) / strength)⁻¹ gaps

    With one total, its sum moves strength / (1 + strength) of the way.
    """
    means = np.nan_to_num(forecast.expected)
    if not strength:
        return means
    # In proportion to the deviations, and not their squares: the errors that totals show are those that series share.
    variances = np.nan_to_num((forecast.quantile(0.9) - forecast.quantile(0.1)).mean(axis=1)) + 1e-12
    weighted = matrix * variances
    system = weighted @ matrix.T + sparse.diags_array(weighted.sum(axis=1) / strength + 1e-12)
    moves = weighted.T @ spsolve(system.tocsc(), np.nan_to_num(gaps)).reshape(gaps.shape)
    return origins.bounded(means + moves)


def around(means: np.ndarray, own: Forecast) -> Forecast:
    """A total's quantiles lie about its mean as those of its own forecast do, and further where the two differ.

    That forecast has seen how the total moves, and so how far the series' errors move together.
    """
    assert own.quantiles is not None
    scores, gap = ndtri(LEVELS), np.nan_to_num(means - own.expected)[:, :, None]
    shape = np.sign(scores) * np.sqrt(
        (own.quantiles - own.point[:, :, None]) ** 2 + DISAGREEMENT * (gap * scores) ** 2
    )
    return Forecast(means, means, means[:, :, None] + shape)


def calibrated(origins: Origins, forecast: Forecast, fit: LevelFit) -> Forecast:
    quantiles = calibrate(origins, forecast, fit.stretch, 1).map(origins.bounded).quantiles
    return Forecast(forecast.point, forecast.mean, quantiles)
