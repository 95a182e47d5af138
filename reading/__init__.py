"""From files to typed tables; times and calendars; checks."""
