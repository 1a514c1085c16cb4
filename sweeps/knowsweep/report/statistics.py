"""Uncertainty over cases: the percentile bootstrap, and a forecast from the first few."""

from collections.abc import Sequence

import numpy as np

RESAMPLES = 1000


class Resamples:
    """The cases as they are, then fixed resamples of them. Equal sizes resample alike, so trials pair up."""

    def __init__(self, cases: int) -> None:
        drawn = np.random.default_rng(0).multinomial(cases, np.full(cases, 1 / cases), size=RESAMPLES)
        self._counts = np.vstack([np.ones(cases), drawn])

    def mean(self, values: Sequence[float]) -> np.ndarray:
        """NaN marks a case without the value, and a resample without any such case."""
        present = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            return np.asarray(self._counts @ np.where(present, values, 0) / (self._counts @ present))


def interval(resampled: np.ndarray) -> tuple[float, float]:
    """The central 95%."""
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return float(low), float(high)


def chance_of_positive_mean(first: np.ndarray, cases: int) -> float:
    """Given the `first` values of `cases` in random order, the chance that the mean of all is above zero.

    Student's t with the correction for a finite population. NaN marks a case without a value.
    """
    from scipy.special import stdtr

    known = first[~np.isnan(first)]
    if len(known) < 2:
        return 1.0
    error = known.std(ddof=1) * np.sqrt((1 - len(first) / cases) / len(known))
    if error == 0:
        return float(np.sign(known.mean()) + 1) / 2
    return float(stdtr(len(known) - 1, known.mean() / error))
