"""A worker's side of a trial with many edits."""

from collections.abc import Sequence
from statistics import fmean

import torch

from knowsweep.io.artefacts import Item
from knowsweep.models.backbone import Backbone
from knowsweep.task import CHECKPOINT, Items, Record, StageEnd
from knowsweep_editing.data.cases import Case, Request
from knowsweep_editing.editors.context import Workbench
from knowsweep_editing.editors.edits import EditSet, overruled
from knowsweep_editing.editors.none import Unedited
from knowsweep_editing.evaluation.drift import sit
from knowsweep_editing.evaluation.drift_data import abilities
from knowsweep_editing.evaluation.metrics import MetricSettings, score
from knowsweep_editing.evaluation.scoring import Scorer
from knowsweep_editing.storage.saved_edit import SavedEdit
from knowsweep_editing.trials.shards import EditShard
from knowsweep_editing.trials.stages import FinalShard, Stage
from knowsweep_editing.trials.worker import case_record

_FILE = "edits/all.safetensors"


def run_stage(backbone: Backbone, stage: Stage, items: Items) -> StageEnd:
    work, bench = stage.work, Workbench(backbone, stage.work.setup, items)
    scorer = Scorer(bench, MetricSettings(fluency=False, generation=False))
    edits = _reopened(work, bench, [case.request for case in stage.earlier])
    steps = [work.cases[start : start + stage.step] for start in range(0, len(work.cases), stage.step)]
    growing = edits.grow(
        [items[need.key] for need in work.shared], [[case.request for case in step] for step in steps]
    )
    immediate = {}
    for step, _ in zip(steps, growing, strict=True):
        if stage.scores_each_step:
            for case, seen in zip(step, scorer.observe_through(edits, step), strict=True):
                immediate[case.id] = score(case, seen, work.unedited(case, items))
    record = {
        "edits": len(edits.requests),
        "immediate": immediate,
        "checkpoint": abilities(sit(scorer, [stage.exam], [edits]))
        | _retention(scorer, edits, [*stage.earlier, *work.cases]),
    }
    if not stage.earlier:
        record["unedited"] = abilities(sit(scorer, [stage.exam], [Unedited()]))
    tensors = edits.tensors()
    if work.save_edits and tensors:
        saved = SavedEdit.of(bench, work.editor, edits.requests, edits)
        record |= {"edit": _FILE, "files": {_FILE: saved.to_bytes()}}
    return StageEnd(Item({}, {name: each.cpu().numpy() for name, each in tensors.items()}), record)


def run_final(backbone: Backbone, shard: FinalShard, items: Items) -> list[Record]:
    work, bench = shard.work, Workbench(backbone, shard.work.setup, items)
    edits = _reopened(work, bench, shard.requests)
    records = []
    for case, seen in zip(
        work.cases, Scorer(bench, work.metrics).observe_through(edits, work.cases), strict=True
    ):
        record = case_record(case, work.unedited(case, items), seen) | edits.notes(
            [p.prompt for p in case.probes]
        )
        if winner := shard.lost_to.get(case.id):
            # Its target is no longer wanted, so missing it is no failure. Its locality still counts.
            kept = {name: value for name, value in record["after"].items() if "locality" in name}
            record |= {"overruled_by": winner, "after": kept}
        records.append(record)
    return records


def _reopened(work: EditShard, bench: Workbench, requests: Sequence[Request]) -> EditSet:
    arrays = bench.items[CHECKPOINT].arrays if requests else {}
    return work.editor.restore(bench, requests, {name: torch.tensor(each) for name, each in arrays.items()})


def _retention(scorer: Scorer, edits: EditSet, cases: Sequence[Case]) -> Record:
    """The efficacy of every edit so far that is still in force."""
    lost = overruled([case.request for case in cases])
    own = [
        case.model_copy(update={"probes": case.probes[:1]}) for i, case in enumerate(cases) if i not in lost
    ]
    observed = zip(own, scorer.observe_through(edits, own), strict=True)
    return {"retention": fmean(score(case, seen, seen)["efficacy"] for case, seen in observed)}
