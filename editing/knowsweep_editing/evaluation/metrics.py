"""From observations to each case's scores, and from those to a trial's metrics. Shares are in per cent."""

import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Literal

import numpy as np
import regex

from knowsweep.report.statistics import Resamples, interval
from knowsweep.settings import Settings
from knowsweep.task import Record, Summary
from knowsweep_editing.data.cases import Case
from knowsweep_editing.data.setup import Setup
from knowsweep_editing.editors.edits import mean_curve

# Chinese, Japanese, Thai and their neighbours put no space between words, so each character counts as one.
_UNSPACED = r"[\p{Line_Break=ID}\p{Line_Break=CJ}\p{Line_Break=SA}]"
_WORD = regex.compile(  # unlike that of `re`, its \w includes combining marks
    rf"[{_UNSPACED}&&\p{{L}}]\p{{M}}*"
    rf"|(?=[\p{{L}}\p{{N}}_])[[\w\p{{N}}]--[{_UNSPACED}&&\p{{L}}]]+(?:\.\d+)*"
    r"|[+<>=≤≥]|(?<=\w)-(?!\S)|(?<!\S)-(?=\d)",
    regex.VERSION1,
)


class MetricSettings(Settings):
    fluency: bool = True
    generation: bool = True


class Observation(Settings):
    """What one model said about one case. The token lists follow the case's probes."""

    target: str  # as scored: cut at the token limit
    expected: list[list[int]]
    predicted: list[list[int]]
    finite: bool
    answer: str | None
    sample: str | None


class BaselineSpec(Settings):
    """The item's facts are the unedited model's `Observation` of the case."""

    version: Literal[1] = 1  # raise it with any change to what scoring observes
    setup: Setup
    metrics: MetricSettings
    case: Case


def score(case: Case, seen: Observation, unedited: Observation) -> dict[str, float]:
    shares: dict[str, list[float]] = {}
    for index, probe in enumerate(case.probes):
        is_locality = probe.metric.startswith("locality")
        wanted = unedited.predicted[index] if is_locality else seen.expected[index]
        share = 100 * fmean(a == b for a, b in zip(seen.predicted[index], wanted, strict=True))
        shares.setdefault(probe.metric, []).append(share)
        if is_locality and probe.prompt.text != case.request.prompt.text:
            shares.setdefault(f"distinct_{probe.metric}", []).append(share)
    scores = {metric: fmean(values) for metric, values in shares.items()}
    if seen.answer is not None:
        answer, target = words(seen.answer), words(seen.target)
        # A target of punctuation alone has no words, and would match any answer that has none.
        matched = answer == target if target else seen.answer == seen.target
        scores |= {"exact_match": 100.0 * matched, "rouge_l": rouge_l(answer, target)}
    if seen.sample is not None:
        scores["fluency"] = fluency(seen.sample)
    return scores if seen.finite else dict.fromkeys(scores, 0.0)


def words(text: str) -> list[str]:
    """Case, spacing and punctuation go, but not a decimal point or a sign: 0.5 is not 05, nor Rh+ Rh-."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def rouge_l(answer: Sequence[str], target: Sequence[str]) -> float:
    """Returns the F1 of the longest common subsequence."""
    previous = [0] * (len(target) + 1)
    for word in answer:
        current = [0]
        for index, other in enumerate(target):
            current.append(previous[index] + 1 if word == other else max(previous[index + 1], current[-1]))
        previous = current
    return 200 * previous[-1] / (len(answer) + len(target) or 1)


def fluency(text: str) -> float:
    """Returns the weighted entropy of bigrams and trigrams, as ROME measures it."""
    from nltk.tokenize import TreebankWordTokenizer  # noqa: PLC0415 (slow, and the driver does without it)

    tokens = TreebankWordTokenizer().tokenize(text)

    def entropy(n: int) -> float:
        counts = Counter(tuple(tokens[i : i + n]) for i in range(len(tokens) - n + 1))
        total = counts.total()
        return sum(count / total * math.log2(total / count) for count in counts.values())

    return 100 * (entropy(2) + 2 * entropy(3)) / 3


def combined_metrics(
    scores: Sequence[Mapping[str, float]], over_cases: Callable[[Sequence[float]], np.ndarray]
) -> dict[str, np.ndarray]:
    """Puts each score through `over_cases`, and adds the means of those. One with no probes is absent."""
    names = dict.fromkeys(name for case in scores for name in case)
    means = {name: over_cases([case.get(name, math.nan) for case in scores]) for name in names}
    success = [means[name] for name in ("efficacy", "generality") if name in means]
    for prefix in ("", "distinct_"):
        if kinds := [mean for name, mean in means.items() if name.startswith(f"{prefix}locality_")]:
            means[f"{prefix}locality"] = _mean_of_present(kinds)
            means[f"{prefix}avg"] = _mean_of_present([_mean_of_present(success), means[f"{prefix}locality"]])
    return means


def _mean_of_present(parts: Sequence[np.ndarray]) -> np.ndarray:
    """A case or resample that lacks a kind of probe counts by the rest. Dropping it skews intervals."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(parts, axis=0) / (~np.isnan(np.array(parts))).sum(axis=0))


def summarise(records: Sequence[Record]) -> Summary:
    resamples = Resamples(len(records))
    after = combined_metrics([record["after"] for record in records], resamples.mean)
    before = combined_metrics([record["before"] for record in records], resamples.mean)
    repeated = sum(record["repeated_probes"] for record in records)
    after = {name: values for name, values in after.items() if repeated or not name.startswith("distinct_")}

    metrics = {name: float(values[0]) for name, values in after.items()}
    # Locality compares with the unedited model, so before the edit it is 100 by definition.
    metrics |= {
        f"before_{name}": float(values[0])
        for name, values in before.items()
        if "locality" not in name and not name.startswith("distinct_")
    }
    metrics |= {"repeated_probes": repeated, "diverged": sum(record["diverged"] for record in records)}
    routes = Counter(route for record in records for route in record.get("subject_routes", []))
    metrics |= {f"subject_{route}": 100 * count / routes.total() for route, count in sorted(routes.items())}
    intervals = {name: interval(values[1:]) for name, values in after.items()}
    by_case = combined_metrics([record["after"] for record in records], np.array)
    losses = [record["losses"] for record in records if record.get("losses") and None not in record["losses"]]
    curves = {"loss": mean_curve(losses)} if losses else {}
    return Summary(metrics, intervals, {name: values.tolist() for name, values in by_case.items()}, curves)
