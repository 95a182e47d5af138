"""The study file and the tables that pass between steps."""
