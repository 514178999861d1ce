"""95% confidence intervals for a success rate, and the accuracy results that carry them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from hopcli.core.arrays import Array
from hopcli.core.records import Record, Result
lazy from hopcli.core import notebook

NORMAL_QUANTILE = 1.96  # two-sided 95%
MIN_SQUARED_RESIDUALS = 2  # groups that almost agree may still hide a rare outcome
MIN_GROUP_COUNT = 10  # with fewer groups, their variance cannot be estimated


def compute_wilson_interval(
    successes: float, trials: float, quantile: float = NORMAL_QUANTILE
) -> tuple[float, float]:
    """Return Wilson's score interval for `successes` in independent `trials`, at z = `quantile`."""
    rate = successes / trials
    shrinkage = quantile**2 / trials
    center = rate + shrinkage / 2
    half_width = math.sqrt(shrinkage * rate * (1 - rate) + shrinkage**2 / 4)
    low = (center - half_width) / (1 + shrinkage)
    high = (center + half_width) / (1 + shrinkage)
    return max(min(low, rate), 0.0), min(max(high, rate), 1.0)


@dataclass(frozen=True)
class ClusteredRate:
    """Additive statistics of groups of trials, where a group has k successes in n trials."""

    group_count: int = 0
    successes: int = 0  # Σ k
    trials: int = 0  # Σ n
    squared_successes: int = 0  # Σ k²
    cross_products: int = 0  # Σ k n
    squared_trials: int = 0  # Σ n²

    @classmethod
    def from_trials(cls, group_indices: Array, is_success: Array) -> Self:
        """Build the statistics from each trial's group index and outcome, both of shape (B,)."""
        successes = np.bincount(group_indices, is_success).astype(int)
        trials = np.bincount(group_indices)
        return cls(
            group_count=len(trials),
            successes=int(successes.sum()),
            trials=int(trials.sum()),
            squared_successes=int(successes @ successes),
            cross_products=int(successes @ trials),
            squared_trials=int(trials @ trials),
        )

    def __add__(self, other: ClusteredRate) -> ClusteredRate:
        return ClusteredRate(*(value + getattr(other, name) for name, value in vars(self).items()))

    def compute_interval(self) -> tuple[float, float]:
        """Return Wilson's interval at the effective sample size of the groups.

        The trials of a group share an update order, which increases the variance between groups,
        and cover the patterns evenly, which decreases it. Measuring the variance allows for both.
        If every group is a single trial, the trials are independent and the interval is Wilson's.
        """
        successes = self.successes
        trials = self.trials
        if not MIN_GROUP_COUNT <= self.group_count < trials or successes in (0, trials):
            return compute_wilson_interval(successes, trials)
        rate = successes / trials
        # Σ (k − rate · n)², expanded so that the numerator is an exact integer.
        squared_residuals = (
            self.squared_successes * trials**2
            - 2 * successes * trials * self.cross_products
            + successes**2 * self.squared_trials
        ) / trials**2
        squared_residuals = max(squared_residuals, MIN_SQUARED_RESIDUALS)
        degrees_of_freedom = self.group_count - 1
        rate_variance = squared_residuals * self.group_count / degrees_of_freedom / trials**2
        effective_trials = rate * (1 - rate) / rate_variance
        # The variance is an estimate, so use (a series for) the quantile of Student's t.
        quantile = NORMAL_QUANTILE + 2.4 / degrees_of_freedom + 3 / degrees_of_freedom**2
        return compute_wilson_interval(rate * effective_trials, effective_trials, quantile)


class Accuracy(Result):
    """The keys of `compute_accuracy` and a list of `mistakes`, with a row for each input."""

    rows: list[Record]

    def __repr__(self) -> str:
        interval = f"95% interval {self.low:.1%} to {self.high:.1%}"
        return f"<accuracy {self.accuracy:.1%} ({self.correct:,} of {self.total:,}), {interval}>"

    def _repr_html_(self) -> str:
        table = notebook.render_table(self.mistakes, len(self.mistakes), max_rows=10)
        return notebook.render_titled(self, table)


def compute_accuracy(correct: int, total: int) -> Record:
    """Return the accuracy of `correct` answers out of `total`, with its Wilson interval."""
    low, high = compute_wilson_interval(correct, total)
    return Record(total=total, correct=correct, accuracy=correct / total, low=low, high=high)
