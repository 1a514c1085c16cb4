"""Observes what a model says about each case, with or without the case's edit."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from knowsweep.errors import InputError
from knowsweep.io.files import seed_from
from knowsweep.models.batching import in_batches
from knowsweep.models.generation import Generation
from knowsweep_editing.data.cases import Case, Prompt
from knowsweep_editing.data.encoding import Encoded
from knowsweep_editing.editors.base import Edit
from knowsweep_editing.editors.context import Workbench
from knowsweep_editing.evaluation.decoding import NOT_FINITE, generate, predict, surprisals
from knowsweep_editing.evaluation.metrics import MetricSettings, Observation
from knowsweep_editing.interventions import Intervention, Preface

FLUENCY_TOKENS = 100
ANSWER_SLACK_TOKENS = 16
type Row = tuple[Encoded, Intervention]


@dataclass(frozen=True)
class Scorer:
    bench: Workbench
    metrics: MetricSettings

    def observe(self, cases: Sequence[Case], edits: Sequence[Edit]) -> list[Observation]:
        backbone, decode = self.bench.backbone, self.bench.encoder.decode
        routed = [
            [self.row(probe.prompt, probe.continuation, edit) for probe in case.probes]
            for case, edit in zip(cases, edits, strict=True)
        ]
        predictions = iter(self._forced(predict, [row for rows in routed for row in rows]))
        jobs = [self._generations(case, *rows[0]) for case, rows in zip(cases, routed, strict=True)]
        flat = [job for named in jobs for job in named.values()]
        for job in flat:
            self._require_room(len(job.prompt) + job.max_new_tokens, job.intervention)
        generated = iter(
            in_batches(partial(generate, backbone), flat, self._generation_bytes, backbone.budget)
        )

        observations = []
        for case, rows, named in zip(cases, routed, jobs, strict=True):
            predicted = [next(predictions) for _ in rows]
            made = {name: next(generated) for name in named}
            target = decode(rows[0][0].continuation).strip()
            observations.append(
                Observation(
                    target=target,
                    expected=[encoded.continuation for encoded, _ in rows],
                    predicted=predicted,
                    finite=not any(NOT_FINITE in row for row in predicted),
                    answer=first_lines(decode(made["answer"]), target.count("\n") + 1)
                    if "answer" in made
                    else None,
                    sample=decode(self._bare_prompt(case) + made["sample"]) if "sample" in made else None,
                )
            )
        return observations

    def observe_through(self, edit: Edit, cases: Sequence[Case]) -> list[Observation]:
        return self.observe(cases, [edit] * len(cases))

    def surprisals(self, rows: Sequence[Row]) -> list[list[float]]:
        return self._forced(surprisals, rows)

    def row(self, prompt: Prompt, continuation: str, edit: Edit) -> Row:
        """The tokens that the model meets for this input, and what the edit does on the way."""
        encoded, applied = self._row(prompt, continuation, edit)
        self._require_room(len(encoded.inputs) + 1, applied)
        return encoded, applied

    def fits(self, prompt: Prompt, continuation: str, edit: Edit) -> bool:
        return len(self._row(prompt, continuation, edit)[0].inputs) < self.bench.backbone.max_positions

    def case_bytes(self, case: Case) -> int:
        probes = self._encode(case)
        jobs = self._generations(case, probes[0], None).values()
        return max(sum(map(self._forced_bytes, probes)), sum(map(self._generation_bytes, jobs)))

    def longest_row(self, case: Case) -> int:
        """The most positions that observing the case, or training on it, can use."""
        probes = self._encode(case)
        generated = [
            len(job.prompt) + job.max_new_tokens for job in self._generations(case, probes[0], None).values()
        ]
        return max(generated + [len(row.inputs) + 1 for row in probes])

    def _row(self, prompt: Prompt, continuation: str, edit: Edit) -> Row:
        applied = edit.intervention(prompt)
        preface = applied.text if isinstance(applied, Preface) else ""
        return self.bench.encoder.encode(preface + prompt.text, continuation), applied

    def _require_room(self, tokens: int, applied: Intervention) -> None:
        if tokens > (limit := self.bench.backbone.max_positions):
            remedy = " Lower editor.demonstrations." if isinstance(applied, Preface) else ""
            raise InputError(f"A text is too long for the backbone's {limit} positions.{remedy}")

    def _forced[Output](self, run: Callable[..., list[Output]], rows: Sequence[Row]) -> list[Output]:
        backbone = self.bench.backbone
        return in_batches(
            lambda batch: run(backbone, *zip(*batch, strict=True)),
            rows,
            lambda row: self._forced_bytes(row[0]),
            backbone.budget,
        )

    def _forced_bytes(self, row: Encoded) -> int:
        sizes = self.bench.backbone.token_bytes
        return len(row.inputs) * sizes.forward + 2 * len(row.continuation) * sizes.logits

    def _generation_bytes(self, job: Generation) -> int:
        """Every row of a batch gets room for the longest, hence the margin."""
        sizes = self.bench.backbone.token_bytes
        return (
            2 * (len(job.prompt) + max(0, job.max_new_tokens)) * sizes.past + len(job.prompt) * sizes.forward
        )

    def _bare_prompt(self, case: Case) -> list[int]:
        """Without any preface, which is no part of the text whose fluency is scored."""
        return self.bench.encode(case.request, stop_token=False).prompt

    def _encode(self, case: Case) -> list[Encoded]:
        return [self.bench.encoder.encode(probe.prompt.text, probe.continuation) for probe in case.probes]

    def _generations(self, case: Case, row: Encoded, applied: Intervention) -> dict[str, Generation]:
        jobs = {}
        if self.metrics.generation:
            limit = len(row.continuation) + ANSWER_SLACK_TOKENS
            lines = self.bench.encoder.decode(row.continuation).strip().count("\n") + 1
            jobs["answer"] = Generation(row.prompt, applied, limit, finished=natural_stop(self.bench, lines))
        if self.metrics.fluency:
            draws = fluency_draws(self.bench.setup.seed, case)
            jobs["sample"] = Generation(
                row.prompt, applied, FLUENCY_TOKENS - len(self._bare_prompt(case)), draws
            )
        return jobs


def natural_stop(bench: Workbench, lines: int | None) -> Callable[[list[int]], bool]:
    """Whether an answer has reached end-of-text, or gone past that many lines."""
    stops, decode = bench.backbone.stop_tokens, bench.encoder.decode
    return lambda made: made[-1] in stops or bool(lines and decode(made).lstrip().count("\n") >= lines)


def fluency_draws(seed: int, case: Case) -> list[float]:
    generator = random.Random(seed_from("fluency", seed, case.request.model_dump()))
    return [generator.random() for _ in range(FLUENCY_TOKENS)]


def first_lines(answer: str, lines: int | None) -> str:
    return "\n".join(answer.lstrip().split("\n")[:lines]).strip()
