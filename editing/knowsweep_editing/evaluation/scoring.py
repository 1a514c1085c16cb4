"""Observes what a model says about each case, with or without the case's edit."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.io.files import seed_from
from knowsweep.models.backbone import Backbone
from knowsweep.models.batching import in_batches
from knowsweep.models.generation import Generation
from knowsweep.task import Items
from knowsweep_editing.data.cases import Case, Prompt
from knowsweep_editing.data.encoding import Encoded
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.edits import Edit, Unedited
from knowsweep_editing.evaluation.decoding import NOT_FINITE, generate, predict, surprisals
from knowsweep_editing.evaluation.metrics import BaselineSpec, MetricSettings, Observation
from knowsweep_editing.interventions import Intervention
from knowsweep_editing.interventions.base import checked

FLUENCY_TOKENS = 100
ANSWER_SLACK_TOKENS = 16
type Row = tuple[Encoded, Intervention | None]


@dataclass(frozen=True)
class Scorer:
    context: EditContext
    metrics: MetricSettings

    def observe(self, cases: Sequence[Case], edits: Sequence[Edit]) -> list[Observation]:
        backbone, decode = self.context.backbone, self.context.encoder.decode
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
        """Returns the tokens that the model meets for this input, and what the edit does on the way."""
        encoded, applied = self._row(prompt, continuation, edit)
        self._require_room(len(encoded.inputs) + 1, applied)
        return encoded, applied

    def fits(self, prompt: Prompt, continuation: str, edit: Edit) -> bool:
        return len(self._row(prompt, continuation, edit)[0].inputs) < self.context.backbone.max_positions

    def case_bytes(self, case: Case) -> int:
        probes = self._encode(case)
        jobs = self._generations(case, probes[0], None).values()
        return max(sum(map(self._forced_bytes, probes)), sum(map(self._generation_bytes, jobs)))

    def longest_row(self, case: Case) -> int:
        """Returns the most positions that observing the case, or training on it, can use."""
        probes = self._encode(case)
        generated = [
            len(job.prompt) + job.max_new_tokens for job in self._generations(case, probes[0], None).values()
        ]
        return max(generated + [len(row.inputs) + 1 for row in probes])

    def _row(self, prompt: Prompt, continuation: str, edit: Edit) -> Row:
        applied = checked(edit.intervention(prompt))
        text = applied.rewrite(prompt.text) if applied else prompt.text
        return self.context.encoder.encode(text, continuation), applied

    def _require_room(self, tokens: int, applied: Intervention | None) -> None:
        if tokens > (limit := self.context.backbone.max_positions):
            added = (
                len(self.context.encoder.encode(text).prompt)
                if applied and (text := applied.rewrite(""))
                else 0
            )
            remedy = f" The editor adds {added} tokens to it. Set it to add fewer." if added else ""
            raise InputError(f"A text is too long for the backbone's {limit} positions.{remedy}")

    def _forced[Output](self, run: Callable[..., list[Output]], rows: Sequence[Row]) -> list[Output]:
        backbone = self.context.backbone
        return in_batches(
            lambda batch: run(backbone, *zip(*batch, strict=True)),
            rows,
            lambda row: self._forced_bytes(row[0]),
            backbone.budget,
        )

    def _forced_bytes(self, row: Encoded) -> int:
        sizes = self.context.backbone.token_bytes
        return len(row.inputs) * sizes.forward + 2 * len(row.continuation) * sizes.logits

    def _generation_bytes(self, job: Generation) -> int:
        """Every row of a batch gets room for the longest, hence the margin."""
        sizes = self.context.backbone.token_bytes
        return (
            2 * (len(job.prompt) + max(0, job.max_new_tokens)) * sizes.past + len(job.prompt) * sizes.forward
        )

    def _bare_prompt(self, case: Case) -> list[int]:
        """Text that an edit adds to the prompt is no part of that whose fluency is scored."""
        return self.context.encode(case.request, stop_token=False).prompt

    def _encode(self, case: Case) -> list[Encoded]:
        return [self.context.encoder.encode(probe.prompt.text, probe.continuation) for probe in case.probes]

    def _generations(self, case: Case, row: Encoded, applied: Intervention | None) -> dict[str, Generation]:
        jobs = {}
        if self.metrics.generation:
            limit = len(row.continuation) + ANSWER_SLACK_TOKENS
            lines = self.context.encoder.decode(row.continuation).strip().count("\n") + 1
            jobs["answer"] = Generation(
                row.prompt, applied, limit, finished=natural_stop(self.context, lines)
            )
        if self.metrics.fluency:
            draws = fluency_draws(self.context.setup.seed, case)
            jobs["sample"] = Generation(
                row.prompt, applied, FLUENCY_TOKENS - len(self._bare_prompt(case)), draws
            )
        return jobs


def baselines(backbone: Backbone, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    """Observes the unedited model on the case of each `BaselineSpec`."""
    specs, observations = [BaselineSpec.parse(artefact.spec) for artefact in artefacts], []
    for (setup, metrics), alike in groupby(specs, lambda spec: (spec.setup, spec.metrics)):
        scorer, cases = Scorer(EditContext(backbone, setup, {}), metrics), [spec.case for spec in alike]
        limit = backbone.max_positions
        if too_long := [case.id for case in cases if scorer.longest_row(case) > limit]:
            raise InputError(f"Too long for the backbone's {limit} positions: cases {', '.join(too_long)}.")
        observations += scorer.observe_through(Unedited(), cases)
    if not all(observation.finite for observation in observations):
        raise InputError("The unedited backbone gives NaN or infinite logits. Try a wider backbone.dtype.")
    return [Item(observation.model_dump()) for observation in observations]


def natural_stop(context: EditContext, lines: int | None) -> Callable[[list[int]], bool]:
    """Returns a test of whether an answer has reached end-of-text, or gone past that many lines."""
    stops, decode = context.backbone.stop_tokens, context.encoder.decode
    return lambda made: made[-1] in stops or bool(lines and decode(made).lstrip().count("\n") >= lines)


def fluency_draws(seed: int, case: Case) -> list[float]:
    generator = random.Random(seed_from("fluency", seed, case.request.model_dump()))
    return [generator.random() for _ in range(FLUENCY_TOKENS)]


def first_lines(answer: str, lines: int | None) -> str:
    return "\n".join(answer.lstrip().split("\n")[:lines]).strip()
