"""The figures of all trials, and their medians."""

import statistics

from benchmarks.subjects import BRIDGE


class NotMeasured(LookupError):
    """This run left out the row or the peer."""


class Results:
    def __init__(self):
        self.trials = {}  # lists of figures, by row name and subject
        self.failures = []

    def add(self, row, subject, figures):
        self.trials.setdefault(row, {}).setdefault(subject, []).append(figures)

    def fail(self, row, reason):
        """A row that failed once has no figures."""
        self.trials.pop(row, None)
        self.failures.append(reason)

    def median(self, row, figure, subject=BRIDGE):
        found = [figures[figure] for figures in self.trials.get(row, {}).get(subject, []) if figure in figures]
        if not found:
            raise NotMeasured(row, figure, subject)
        return statistics.median(found)
