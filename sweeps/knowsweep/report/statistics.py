"""Uncertainty over cases: intervals, paired tests, and a forecast from the first few."""

import math
from collections.abc import Sequence
from statistics import NormalDist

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
    """Give the central 95% of resampled values."""
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return float(low), float(high)


def wilson(hits: int, cases: int) -> tuple[float, float]:
    """Give the 95% score interval of a share, in per cent."""
    z = NormalDist().inv_cdf(0.975)
    centre, half = hits + z * z / 2, z * math.sqrt(hits * (cases - hits) / cases + z * z / 4)
    return 100 * (centre - half) / (cases + z * z), 100 * (centre + half) / (cases + z * z)


def sign_test(differences: np.ndarray) -> float:
    """Give the exact two-sided p. On scores that are right or wrong, it is McNemar's exact test."""
    from scipy.stats import binomtest  # noqa: PLC0415 (slow, and `status` does without it)

    wins, losses = int((differences > 0).sum()), int((differences < 0).sum())
    return float(binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def paired_interval(differences: np.ndarray) -> tuple[float, float]:
    """Give the 95% interval of the mean of [seeds, cases]."""
    return interval(_resampled_means(differences))


def corrected_test(differences: np.ndarray, comparisons: int) -> tuple[float, float, float]:
    """Give the interval and p of the mean of [seeds, cases], such that all the comparisons hold at 95%.

    The bootstrap has too few resamples for such far tails, so it gives only the error, for Student's t.
    """
    from scipy.stats import t  # noqa: PLC0415 (slow, and `status` does without it)

    mean, cases = float(np.nanmean(differences)), int((~np.isnan(differences[0])).sum())
    if cases < 2:
        return -math.inf, math.inf, 1.0
    error = max(1e-9, np.nanstd(_resampled_means(differences)) * math.sqrt(cases / (cases - 1)))
    reach = float(t.isf(0.025 / comparisons, cases - 1) * error)
    return mean - reach, mean + reach, min(1.0, 2 * comparisons * float(t.sf(abs(mean) / error, cases - 1)))


def _resampled_means(differences: np.ndarray) -> np.ndarray:
    """Seeds are resampled as well as cases."""
    seeds, resamples = len(differences), Resamples(differences.shape[1])
    by_seed = np.array([resamples.mean(row)[1:] for row in differences])
    weights = np.random.default_rng(1).multinomial(seeds, np.full(seeds, 1 / seeds), size=RESAMPLES).T / seeds
    return np.asarray((weights * by_seed).sum(0))


def chance_of_positive_mean(first: np.ndarray, cases: float) -> float:
    """From the `first` values of `cases` in random order, find the chance that the mean of all is positive.

    It uses Student's t with the correction for a finite population. NaN marks a case without a value.
    """
    from scipy.special import stdtr  # noqa: PLC0415 (slow, and `status` does without it)

    known = first[~np.isnan(first)]
    if len(known) < 2:
        return 1.0
    error = known.std(ddof=1) * np.sqrt((1 - len(first) / cases) / len(known))
    if error == 0:
        return float(np.sign(known.mean()) + 1) / 2
    return float(stdtr(len(known) - 1, known.mean() / error))
