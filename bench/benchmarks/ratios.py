"""Ratios of dtensor's time to another's, and how they vary between rounds."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

Rounds = Sequence[Sequence[float]]
"""The times that were measured in each round."""


@dataclass(frozen=True)
class Ratio:
    """A ratio that was measured once in each round."""

    by_round: Sequence[float]

    @property
    def value(self) -> float:
        """The geometric mean of the rounds."""
        return statistics.geometric_mean(self.by_round)

    def __str__(self) -> str:
        return f"{self.value:.2f} ({min(self.by_round):.2f}-{max(self.by_round):.2f})"


def pooled(rounds: Rounds) -> list[float]:
    """Returns the times of all rounds."""
    return list(chain.from_iterable(rounds))


def ratio_of_medians(ours: Rounds, theirs: Rounds) -> Ratio:
    """Compares two sides within each round, so that a drift between rounds cancels."""
    median = statistics.median
    return Ratio([median(a) / median(b) for a, b in zip(ours, theirs, strict=True)])


def geometric_mean(ratios: Iterable[Ratio]) -> Ratio:
    """Averages the ratios of each round."""
    rounds = zip(*(ratio.by_round for ratio in ratios), strict=True)
    return Ratio([statistics.geometric_mean(each) for each in rounds])
