"""Find the time in a table, and the calendar that its rows lie on."""
