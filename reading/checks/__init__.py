"""Check dated rows, and lay them out with a row for every step."""
