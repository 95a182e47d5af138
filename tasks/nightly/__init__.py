"""The steps and rules of a night: check, score, judge, measure drift, decide what to train, record."""
