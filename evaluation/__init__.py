"""Origins, scores, ensemble weights and calibration: from members' forecasts to published numbers."""
