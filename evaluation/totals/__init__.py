"""Totals over series: which series each holds, their own forecasts, and how those are reconciled."""
