"""Observes what a model says about each case, with or without the case's edit."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from knowsweep.toolkit.files import seed_from
from knowsweep.toolkit.generation import Generation
from knowsweep_editing.cases import Case
from knowsweep_editing.decoding import NOT_FINITE, generate, predict
from knowsweep_editing.editors.base import Edit
from knowsweep_editing.encoding import Encoded
from knowsweep_editing.interventions import Intervention
from knowsweep_editing.metrics import MetricSettings, Observation
from knowsweep_editing.workbench import Workbench

FLUENCY_TOKENS = 100
ANSWER_SLACK_TOKENS = 16


@dataclass(frozen=True)
class Scorer:
    bench: Workbench
    metrics: MetricSettings

    def observe(self, cases: Sequence[Case], edits: Sequence[Edit]) -> list[Observation]:
        backbone, decode = self.bench.backbone, self.bench.encoder.decode
        encoded = [self._encode(case) for case in cases]
        interventions = [
            [edit.intervention(probe.prompt) for probe in case.probes]
            for case, edit in zip(cases, edits, strict=True)
        ]
        rows = [row for probes in encoded for row in probes]
        predictions = iter(predict(backbone, rows, [each for probes in interventions for each in probes]))
        jobs = [
            self._generations(case, probes[0], applied[0])
            for case, probes, applied in zip(cases, encoded, interventions, strict=True)
        ]
        generated = iter(generate(backbone, [job for named in jobs for job in named.values()]))

        observations = []
        for probes, named in zip(encoded, jobs, strict=True):
            predicted = [next(predictions) for _ in probes]
            made = {name: next(generated) for name in named}
            target = decode(probes[0].continuation).strip()
            observations.append(
                Observation(
                    target=target,
                    expected=[probe.continuation for probe in probes],
                    predicted=predicted,
                    finite=not any(NOT_FINITE in row for row in predicted),
                    answer=first_lines(decode(made["answer"]), target.count("\n") + 1)
                    if "answer" in made
                    else None,
                    sample=decode(probes[0].prompt + made["sample"]) if "sample" in made else None,
                )
            )
        return observations

    def case_bytes(self, case: Case) -> int:
        sizes, probes = self.bench.backbone.token_bytes, self._encode(case)
        forced = sum(len(row.inputs) * sizes.forward + len(row.continuation) * sizes.logits for row in probes)
        jobs = self._generations(case, probes[0], None).values()
        longest = max((len(job.prompt) + job.max_new_tokens for job in jobs), default=0)
        return max(forced, len(jobs) * (longest * sizes.past + len(probes[0].prompt) * sizes.forward))

    def longest_row(self, case: Case) -> int:
        """The most positions that observing the case, or training on it, can use."""
        probes = self._encode(case)
        generated = [
            len(job.prompt) + job.max_new_tokens for job in self._generations(case, probes[0], None).values()
        ]
        return max(generated + [len(row.inputs) + 1 for row in probes])

    def _encode(self, case: Case) -> list[Encoded]:
        return [self.bench.encoder.encode(probe.prompt.text, probe.continuation) for probe in case.probes]

    def _generations(self, case: Case, row: Encoded, applied: Intervention | None) -> dict[str, Generation]:
        jobs = {}
        if self.metrics.generation:
            limit = len(row.continuation) + ANSWER_SLACK_TOKENS
            lines = self.bench.encoder.decode(row.continuation).strip().count("\n") + 1
            jobs["answer"] = Generation(row.prompt, applied, limit, finished=natural_stop(self.bench, lines))
        if self.metrics.fluency:
            draws = fluency_draws(self.bench.setup.seed, case)
            jobs["sample"] = Generation(row.prompt, applied, FLUENCY_TOKENS - len(row.prompt), draws)
        return jobs


def natural_stop(bench: Workbench, lines: int) -> Callable[[list[int]], bool]:
    """Whether an answer has reached end-of-text, or gone past that many lines."""
    stops, decode = bench.backbone.stop_tokens, bench.encoder.decode
    return lambda made: made[-1] in stops or decode(made).lstrip().count("\n") >= lines


def fluency_draws(seed: int, case: Case) -> list[float]:
    generator = random.Random(seed_from("fluency", seed, case.request.model_dump()))
    return [generator.random() for _ in range(FLUENCY_TOKENS)]


def first_lines(answer: str, lines: int) -> str:
    return "\n".join(answer.lstrip().split("\n")[:lines]).strip()
