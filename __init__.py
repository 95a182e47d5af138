"""Nightcast."""
