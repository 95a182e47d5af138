"""The steps that classification does not share with forecasting."""
