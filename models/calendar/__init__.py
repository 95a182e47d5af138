"""The calendar model, and the effects of special days that every default model shares."""
