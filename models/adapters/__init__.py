"""Users' own models, put on the contract."""
