"""Cutting a trial's cases into shards, so that a search can judge it after a few."""

from itertools import pairwise, starmap

from knowsweep.settings import Config

_FEWEST_TO_JUDGE = 4


def cut_into_shards(cases: int, shard_cases: int, config: Config) -> tuple[list[slice], list[int]]:
    """The shards, and `Plan.rungs`.

    If the search prunes, the first rung has an eighth of the cases, but at least four and otherwise at most a
    shard's worth. Each later one doubles the number scored.
    """
    judged = []
    if (config.get("search") or {}).get("prune"):
        count = max(_FEWEST_TO_JUDGE, min(cases // 8, shard_cases))
        while 3 * count <= 2 * cases:  # any later, and pruning would save too little
            judged.append(count)
            count *= 2
    ends = [0]
    for start, end in pairwise([0, *judged, cases]):
        ends += [*range(start + shard_cases, end, shard_cases), end]
    return list(starmap(slice, pairwise(ends))), [ends.index(count) for count in judged]
