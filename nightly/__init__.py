"""The rules of a night: what changed, drift, promotion and what to train."""
