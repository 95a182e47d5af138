"""Forecasters and classifiers: arrays in and out, no Prefect."""
