"""Find the values that a series' own history shows to be one-offs, using at each step only what was known."""
