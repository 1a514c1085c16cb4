"""How a trial with many edits is cut: stages that each end at a checkpoint, then the final scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from pydantic import PositiveInt

from knowsweep.io.artefacts import Artefact
from knowsweep.settings import Settings
from knowsweep_editing.data.cases import Case, Request
from knowsweep_editing.editors.edits import overruled
from knowsweep_editing.evaluation.drift_data import Exam
from knowsweep_editing.trials.shards import EditShard

_MOST_FINAL_SHARDS = 16  # each reads the whole checkpoint


class SequenceSettings(Settings):
    step: PositiveInt = 1
    checkpoints: PositiveInt = 5


@dataclass(frozen=True)
class Stage:
    """Makes the edits of `work.cases`, `step` at a time, in the model that holds those of `earlier`."""

    work: EditShard
    earlier: Sequence[Case]
    step: int
    exam: Exam
    scores_each_step: bool

    @property
    def needs(self) -> list[Artefact]:
        return [*self.work.needs, *self.exam.samples]


@dataclass(frozen=True)
class FinalShard:
    """Scores `work.cases` in the model that holds all `requests`."""

    work: EditShard
    requests: Sequence[Request]
    lost_to: dict[str, str]  # by case id, the later case that edits the same prompt otherwise

    @property
    def needs(self) -> list[Artefact]:
        return self.work.needs


def cut_sequence(
    whole: EditShard, sequence: SequenceSettings | None, exam: Exam, shard_cases: int
) -> tuple[list[Stage], list[FinalShard]]:
    """In the order of the file, so that its later row wins. Without `sequence`, there is only one step."""
    cases, count = sorted(whole.cases, key=lambda case: case.row), len(whole.cases)
    step, checkpoints = (sequence.step, sequence.checkpoints) if sequence else (count, 1)
    ends = [*range(0, count, step * math.ceil(count / step / checkpoints)), count]
    stages = [
        Stage(
            replace(whole, cases=cases[start:end], save_edits=whole.save_edits and end == count),
            cases[:start],
            step,
            exam,
            scores_each_step=sequence is not None,
        )
        for start, end in pairwise(ends)
    ]
    requests = [case.request for case in cases]
    lost_to = {cases[loser].id: cases[winner].id for loser, winner in overruled(requests).items()}
    size = max(shard_cases, math.ceil(count / _MOST_FINAL_SHARDS))
    parts = [replace(whole, cases=cases[start : start + size], shared=()) for start in range(0, count, size)]
    return stages, [FinalShard(part, requests, lost_to) for part in parts]
