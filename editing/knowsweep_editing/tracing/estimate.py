"""The fast trace: a Gaussian-process estimate from a small share of the exact reruns.

A *curve* is one token's effect across layers under one noise sample, and the exact trace averages curves.
Each is measured at a few layers, staggered between curves, and the rest is inferred. Gradients alone
misjudge the lower layers, so they only shape the prior: which curves and layers vary, and together with
what. Measuring goes on until the layer profile is known well enough.
"""

import numpy as np

_SHARES = (0.02, 0.03, 0.045, 0.07, 0.1, 0.15, 0.22, 0.33)  # of the exact trace's work, in each round
# Stop once the uncertain part of the profile's variance is below this multiple of the share spent.
_PATIENCE = 2.5
_GOLDEN = (5**0.5 - 1) / 2

# Prior variances, relative to a curve's own. Chosen on MedCF training prompts with SmolLM2-135M.
_ALL_CURVES, _SAME_TOKEN, _SAME_SAMPLE = 0.05, 0.5, 0.1
_ALL_LAYERS, _ONE_SITE = 0.5, 0.08
_ALONG_GRADIENT = 0.2
_CURVE_SIZE_POWER = 0.7


class Estimate:
    """Estimates one part's indirect effects at some tokens.

    `terms`, [samples, tokens, layers], holds first-order effects, and row l of `members` marks those that
    the site at layer l adds up. `lengths` is how many tokens a rerun from each token computes.
    """

    def __init__(self, terms: np.ndarray, members: np.ndarray, lengths: np.ndarray) -> None:
        samples, tokens, layers = terms.shape
        terms = terms.reshape(-1, layers) / (np.abs(terms).max() or 1)
        self._sample, self._token = np.divmod(np.arange(len(terms)), tokens)

        by_layer = members * (np.sqrt((terms**2).mean(0)) + 1e-4) @ members.T
        by_layer /= by_layer.diagonal().mean()
        deviation = np.sqrt(by_layer.diagonal())
        self._by_layer = by_layer + _ALL_LAYERS * np.outer(deviation, deviation)
        # In a shallow model several layers have the same window, and must get the same estimate.
        same_site = (members[:, None] == members).all(-1)
        self._by_layer += _ONE_SITE * same_site * deviation**2

        size = (np.linalg.norm(terms, axis=1) + 1e-3) ** _CURVE_SIZE_POWER
        alike = _SAME_TOKEN * np.equal.outer(self._token, self._token) + np.eye(len(terms))
        alike += _SAME_SAMPLE * np.equal.outer(self._sample, self._sample) + _ALL_CURVES
        self._by_curve = alike * np.outer(size, size) / size.mean() ** 2

        linear = terms @ members.T
        self._linear = linear * np.sqrt(_ALONG_GRADIENT / ((linear**2).mean() or 1))

        self._due = _due_shares(lengths[self._token], layers)
        self._averaging = np.equal.outer(np.arange(tokens), self._token) / samples
        self._measured = np.full(terms.shape, np.nan)
        self._shares = list(_SHARES)
        self.effects = np.zeros((tokens, layers))

    def wanted(self) -> list[tuple[int, int, int]]:
        """Returns the (sample, token, layer) cells to measure next, or none once it is good enough."""
        while self._shares:
            curves, layers = np.nonzero(self._pending())
            if len(curves):
                cells = np.stack([self._sample[curves], self._token[curves], layers], axis=1)
                return [(sample, token, layer) for sample, token, layer in cells.tolist()]
            self._shares.pop(0)
        return []

    def update(self, effects: np.ndarray) -> None:
        """Take the exact effects of the cells last `wanted`."""
        self._measured[self._pending()] = effects
        curves, layers = np.nonzero(~np.isnan(self._measured))
        measured, linear = self._measured[curves, layers], self._linear[curves, layers]
        among = self._by_curve[np.ix_(curves, curves)] * self._by_layer[np.ix_(layers, layers)]
        among += np.outer(linear, linear)
        among[np.diag_indices_from(among)] *= 1 + 1e-8  # one site may be measured under two layers
        # Covariance of each token's mean curve with the measurements: [tokens, layers, measurements].
        mean_linear = self._averaging @ self._linear
        towards = (self._averaging @ self._by_curve[:, curves])[:, None] * self._by_layer[:, layers]
        towards += mean_linear[..., None] * linear
        towards_profile = towards.sum(0)
        solved = np.linalg.solve(among, np.column_stack([measured, towards_profile.T]))
        self.effects = towards @ solved[:, 0]

        weights, profile_linear = self._averaging.sum(0), mean_linear.sum(0)
        prior = weights @ self._by_curve @ weights * self._by_layer + np.outer(profile_linear, profile_linear)
        posterior = (prior - towards_profile @ solved[:, 1:]) * (measured @ solved[:, 0] / len(measured))
        # An error common to all layers leaves the scaled profile as it is.
        uncertain = posterior.diagonal().mean() - posterior.mean()
        allowed = _PATIENCE * self._shares.pop(0) * (uncertain + self.effects.sum(0).var())
        if len(measured) >= len(prior) and uncertain <= allowed:
            self._shares.clear()

    def _pending(self) -> np.ndarray:
        return np.asarray((self._due < self._shares[0]) & np.isnan(self._measured))


def _due_shares(lengths: np.ndarray, layers: int) -> np.ndarray:
    """Returns the share of the work by which each cell is measured, [curves, layers].

    Golden-ratio steps spread a curve's cells evenly at any share. Lower layers, which vary most, and short
    reruns come sooner. No model output enters, so rounding cannot change which cells are chosen.
    """
    depth = np.arange(layers) / layers
    density = (1.25 - depth) / np.sqrt(lengths)[:, None]
    cost = lengths[:, None] * (1.15 - depth)
    density /= (density * cost).sum() / cost.sum()
    offsets = (np.arange(len(lengths)) + 0.5) / len(lengths)
    return np.asarray((np.arange(layers) * _GOLDEN + offsets[:, None]) % 1 / density)
