"""Finds the typed paths, of up to two edges, from a question's concepts to each option's."""

from collections.abc import Sequence

import numpy as np

from knowsweep.graphs.linking.mentions import Mention
from knowsweep.io.artefacts import Item
from knowsweep.settings import Config
from knowsweep_fusion.artefacts import itemwise
from knowsweep_fusion.graph.concepts import mentions_of

# A path's columns. A step is 1 + 2 * relation, plus one against the edge's direction, and 0 is no step.
COLUMNS = START, FIRST_STEP, MIDDLE, SECOND_STEP, END, IS_NEGATED = range(6)


class PathFinder:
    def __init__(self, edges: np.ndarray) -> None:
        heads, relations, tails = edges.T
        ends = np.concatenate([heads, tails])
        order = ends.argsort(kind="stable")
        self._sources = ends[order]
        self._targets = np.concatenate([tails, heads])[order]
        self._steps = np.concatenate([2 * relations + 1, 2 * relations + 2])[order]
        self._degrees = np.append(
            np.bincount(ends), 0
        )  # the last stands for any later node, which has no edge

    def between(self, question: Sequence[Mention], options: Sequence[Sequence[Mention]]) -> list[np.ndarray]:
        """Returns each option's paths, [paths, columns]. A concept is negated if all its mentions are."""
        starts = np.unique(np.array([each.concept for each in question], int))
        affirmed = [each.concept for each in question if not each.negated]
        _, out = _matches(starts, self._sources)
        out = out[self._targets[out].argsort(kind="stable")]
        source, step, near = self._sources[out], self._steps[out], self._targets[out]
        found = []
        for mentions in options:
            ends = np.unique(np.array([each.concept for each in mentions], int))
            same, (_, direct), (_, back) = (
                np.intersect1d(starts, ends),
                _matches(ends, near),
                _matches(ends, self._sources),
            )
            which, first = _matches(self._targets[back], near)
            last = back[which]
            turned = self._steps[last] + np.where(self._steps[last] % 2, 1, -1)
            paths = np.concatenate(
                [
                    _table(same, 0, 0, 0, same),
                    _table(source[direct], step[direct], 0, 0, near[direct]),
                    _table(source[first], step[first], near[first], turned, self._sources[last]),
                ]
            )
            paths = paths[(paths[:, START] != paths[:, END]) | (paths[:, FIRST_STEP] == 0)]
            found.append(np.column_stack([paths, ~np.isin(paths[:, START], affirmed)]))
        return found

    def strengths(self, paths: np.ndarray) -> np.ndarray:
        """Discounts paths through well-connected nodes, as Hetionet's degree-weighted path count does."""
        known = np.minimum(paths[:, [START, MIDDLE, END]], len(self._degrees) - 1)
        start, middle, end = np.maximum(self._degrees[known], 1).T
        return np.asarray((start * end * np.where(paths[:, SECOND_STEP], middle, 1)) ** -0.5)


def lengths_of(paths: np.ndarray) -> np.ndarray:
    return np.asarray((paths[..., [FIRST_STEP, SECOND_STEP]] > 0).sum(-1))


@itemwise
def path_sets(_: object, spec: Config, links: Item, graph: Item) -> Item:
    """Gives each option's strongest `paths`, [options, paths, columns], and their `strengths`. Zero pads."""
    finder, most = PathFinder(graph.arrays["edges"]), spec["max_paths"]
    mentions = mentions_of(links)
    count = sum(len(each) - 1 for each in mentions)
    table, strengths = np.zeros((count, most, len(COLUMNS)), np.int32), np.zeros((count, most), np.float32)
    for row, found in enumerate(each for first, *rest in mentions for each in finder.between(first, rest)):
        paths = found[lengths_of(found) <= spec["hops"]]
        weights, lengths = finder.strengths(paths), lengths_of(paths)
        kept = np.lexsort((-weights, lengths))[:most]
        # Those of one length add up to the root of their sum, so that a few options do not dwarf the rest.
        shares = weights[kept] / np.sqrt(np.bincount(lengths[kept], weights[kept]))[lengths[kept]]
        table[row, : len(kept)], strengths[row, : len(kept)] = paths[kept], shares
    return Item({}, {"paths": table, "strengths": strengths})


def _matches(keys: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns every pair of a place in `keys` and a place in `ordered` that hold the same value."""
    keys = keys.astype(ordered.dtype)  # or the search would convert all of `ordered`
    low, high = np.searchsorted(ordered, keys), np.searchsorted(ordered, keys, "right")
    counts = high - low
    which = np.repeat(np.arange(len(keys)), counts)
    return which, np.arange(len(which)) + (low + counts - counts.cumsum())[which]


def _table(*columns: np.ndarray | int) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*columns), 1)
