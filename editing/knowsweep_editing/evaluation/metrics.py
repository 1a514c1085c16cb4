"""From observations to each case's scores, and from those to a trial's metrics. Shares are in per cent."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Literal

import numpy as np

from knowsweep.report.statistics import Resamples, interval
from knowsweep.settings import Settings
from knowsweep.task import Record, Summary
from knowsweep_editing.data.cases import Case, Probe
from knowsweep_editing.data.setup import Setup
from knowsweep_editing.data.text import fluency, rouge_l, words
from knowsweep_editing.editors.edits import mean_curve
from knowsweep_editing.evaluation.answers import Graded, answer_scores, grade

_LIKELIHOODS = {"efficacy": "es", "generality": "ps"}
# Harmonic means, so that neither doing nothing nor answering everything alike scores well.
# Each has its parts and an offset. That keeps a part at zero from tying a wrecked model with a useful one.
_HARMONIC = {
    "score": (("es", "ps", "ns"), 0),
    "generated_hmean": (("generated_success", "generated_locality"), 1),
}


class MetricSettings(Settings):
    fluency: bool = True
    generation: bool = True
    likelihood: bool | None = None  # CounterFact's measures; by default, on that dataset

    def probes(self, case: Case) -> tuple[Probe, ...]:
        """Returns those that are asked. Use probes have only generated answers."""
        return case.all_probes if self.generation else case.probes


class Observation(Settings):
    """What one model said about one case. The token lists follow the case's probes."""

    target: str  # as scored: cut at the token limit
    expected: list[list[int]]
    predicted: list[list[int]]
    finite: bool
    answer: str | None
    sample: str | None
    # These follow `all_probes`. Where an answer must stay, it may end at its first token that differs.
    generated: tuple[list[int], ...] = ()
    answers: tuple[str, ...] = ()
    preferred: tuple[bool | None, ...] = ()  # whether a probe's answer is likelier than its rival


class BaselineSpec(Settings):
    """The item's facts are the unedited model's `Observation` of the case.

    With `prompted`, the case's facts stand before each prompt, and only its use probes are asked.
    """

    version: Literal[2] = 2  # raise it with any change to what scoring observes
    setup: Setup
    metrics: MetricSettings
    case: Case
    prompted: bool = False


def score(case: Case, seen: Observation, unedited: Observation) -> dict[str, float]:
    shares: dict[str, list[float]] = {}
    for index, probe in enumerate(case.probes):
        is_locality = probe.metric.startswith("locality")
        wanted = unedited.predicted[index] if is_locality else seen.expected[index]
        share = 100 * fmean(a == b for a, b in zip(seen.predicted[index], wanted, strict=True))
        shares.setdefault(probe.metric, []).append(share)
        if is_locality and probe.prompt.text != case.request.prompt.text:
            shares.setdefault(f"distinct_{probe.metric}", []).append(share)
    for probe, preferred in zip(case.probes, seen.preferred, strict=False):
        if preferred is not None:
            shares.setdefault(_LIKELIHOODS.get(probe.metric, "ns"), []).append(100.0 * preferred)
    scores = {metric: fmean(values) for metric, values in shares.items()}
    scores |= answer_scores(graded(case, seen, unedited))
    if seen.answer is not None:
        answer, target = words(seen.answer), words(seen.target)
        # A target of punctuation alone has no words, and would match any answer that has none.
        matched = answer == target if target else seen.answer == seen.target
        scores |= {"exact_match": 100.0 * matched, "rouge_l": rouge_l(answer, target)}
    if seen.sample is not None:
        scores["fluency"] = fluency(seen.sample)
    return scores if seen.finite else dict.fromkeys(scores, 0.0)


def graded(case: Case, seen: Observation, unedited: Observation) -> list[Graded]:
    """Grades each generated answer, if there are any."""
    answers = []
    for index, (probe, answer) in enumerate(zip(case.all_probes, seen.answers, strict=False)):
        right = seen.target if probe.continuation == case.request.target else probe.continuation
        stayed = seen.generated[index] == unedited.generated[index]
        answers.append(grade(probe, [right, *probe.aliases], answer, stayed))
    return answers


def combined_metrics(
    scores: Sequence[Mapping[str, float]], over_cases: Callable[[Sequence[float]], np.ndarray]
) -> dict[str, np.ndarray]:
    """Puts each score through `over_cases`, and adds the means of those. One with no probes is absent."""
    names = dict.fromkeys(name for case in scores for name in case)
    means = {name: over_cases([case.get(name, math.nan) for case in scores]) for name in names}
    for prefix in ("", "distinct_", "generated_"):
        own = prefix * (prefix == "generated_")
        success = [means[own + name] for name in ("efficacy", "generality") if own + name in means]
        if kinds := [mean for name, mean in means.items() if name.startswith(f"{prefix}locality_")]:
            means[f"{prefix}locality"] = locality = _mean_of_present(kinds)
            if success:
                means[f"{prefix}avg"] = _mean_of_present([_mean_of_present(success), locality])
        if success and own:
            means["generated_success"] = _mean_of_present(success)
    if kinds := [mean for name, mean in means.items() if name.startswith("use_")]:
        means["use"] = _mean_of_present(kinds)
    for name, (parts, offset) in _HARMONIC.items():
        if all(part in means for part in parts):
            with np.errstate(divide="ignore"):
                means[name] = 1 / _mean_of_present([1 / (means[part] + offset) for part in parts]) - offset
    return means


def metrics_lacking(cases: Sequence[Case], settings: MetricSettings) -> dict[str, str]:
    """Names the metrics that need a kind of probe which no case has."""

    def reachable(kinds: set[str]) -> set[str]:
        return set(
            combined_metrics([{pre + kind: 1 for kind in kinds for pre in ("", "generated_")}], np.array)
        )

    present = {probe.metric for case in cases for probe in settings.probes(case)}
    kinds = {
        "locality": "locality_any",
        "generality": "generality",
        "portability": "portability",
        "use": "use_any",
    }
    return {
        name: f"the cases have no {label} probes"
        for label, kind in kinds.items()
        for name in reachable(present | {kind}) - reachable(present)
    }


def _shares_of_harmonic_mean(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Gives each case's share in the harmonic mean of the parts' means, to first order (the delta method).

    These average to that mean, so trials can be paired by them. The cases' own harmonic means are mostly 0.
    """
    scores = np.array(parts)
    means = np.maximum(np.nanmean(scores, axis=1), 1e-9)
    harmonic = 1 / np.mean(1 / means)
    slopes = (harmonic / means) ** 2 / len(parts)
    return np.asarray(slopes @ np.where(np.isnan(scores), means[:, None], scores))


def _mean_of_present(parts: Sequence[np.ndarray]) -> np.ndarray:
    """A case or resample that lacks a kind of probe counts by the rest. Dropping it skews intervals."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(parts, axis=0) / (~np.isnan(np.array(parts))).sum(axis=0))


def summarise(records: Sequence[Record]) -> Summary:
    resamples, edited = Resamples(len(records)), _scores(records, "after")
    after = combined_metrics(edited, resamples.mean)
    before = combined_metrics(_scores(records, "before"), resamples.mean)
    prompted = combined_metrics(_scores(records, "prompted"), resamples.mean)
    repeated = sum(record["repeated_probes"] for record in records)
    after = {name: values for name, values in after.items() if repeated or not name.startswith("distinct_")}

    metrics = {name: float(values[0]) for name, values in after.items()}
    # Locality compares with the unedited model, so before the edit it is 100 by definition.
    metrics |= {
        f"before_{name}": float(values[0])
        for name, values in before.items()
        if "locality" not in name and not name.startswith("distinct_")
    }
    metrics |= {f"prompted_{name}": float(values[0]) for name, values in prompted.items()}
    metrics |= {"repeated_probes": repeated, "diverged": sum(record["diverged"] for record in records)}
    routes = Counter(route for record in records for route in record.get("subject_routes", []))
    metrics |= {f"subject_{route}": 100 * count / routes.total() for route, count in sorted(routes.items())}
    intervals = {name: interval(values[1:]) for name, values in after.items()}
    by_case = combined_metrics(edited, np.array)
    for name in by_case.keys() & _HARMONIC:
        parts, offset = _HARMONIC[name]
        by_case[name] = _shares_of_harmonic_mean([by_case[part] + offset for part in parts]) - offset
    if sizes := [record["bytes"] for record in records if "bytes" in record]:
        metrics["bytes"] = fmean(sizes)
    losses = [record["losses"] for record in records if record.get("losses") and None not in record["losses"]]
    curves = {"loss": mean_curve(losses)} if losses else {}
    return Summary(metrics, intervals, {name: values.tolist() for name, values in by_case.items()}, curves)


def _scores(records: Sequence[Record], when: str) -> list[dict[str, float]]:
    """A trial that an earlier release began reports only what that release measured."""
    scores = [record.get(when, {}) for record in records]
    if all("answers" in record for record in records) or not any("answers" in record for record in records):
        return scores
    later = ("generated_", "use_", "es", "ps", "ns")
    return [{name: value for name, value in each.items() if not name.startswith(later)} for each in scores]
