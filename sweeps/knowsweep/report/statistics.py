"""Percentile bootstrap over cases."""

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
