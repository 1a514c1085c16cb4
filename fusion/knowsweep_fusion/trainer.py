"""A worker's side of the fusion task: epochs and exams."""

from functools import partial

import numpy as np

from knowsweep.errors import InputError
from knowsweep.io.files import seed_from
from knowsweep.models.pretrained import Pretrained
from knowsweep.questions.metrics import answered
from knowsweep.questions.task import Epoch, Exam
from knowsweep.questions.saved_model import FILE
from knowsweep.questions.training import best_weights, run_epoch
from knowsweep.task import CHECKPOINT, Items, Record, StageEnd
from knowsweep_fusion.explain.explainer import Explainer
from knowsweep_fusion.explain.faithfulness import Deletions
from knowsweep_fusion.model.inputs import examples_of
from knowsweep_fusion.artefacts import Material
from knowsweep_fusion.model.network import Fusion
from knowsweep_fusion.model.storage import saved_bytes


def train(backbone: Pretrained, epoch: Epoch[Material], items: Items) -> StageEnd:
    examples = examples_of(backbone, epoch.train, items), examples_of(backbone, epoch.valid, items)
    if epoch.train.concepts and not examples[0][0].inputs.roles.any():
        raise InputError("No training question mentions any concept of the graph. Check graph and linker.")
    return run_epoch(epoch, partial(Fusion, backbone, epoch.train.model), *examples, items.get(CHECKPOINT))


def examine(backbone: Pretrained, exam: Exam[Material], items: Items) -> list[Record]:
    material, weights = exam.material, best_weights(items[CHECKPOINT])
    model = Fusion(backbone, material.model).to(backbone.device)
    model.restore(weights)
    examples = examples_of(backbone, material, items)
    found = model.probabilities(examples, exam.settings.precision)
    records = [answered(*pair, exam.transfer) for pair in zip(material.questions, found, strict=True)]
    files = records[0]["files"] = {}
    # A control that reads a stranger's concepts has nothing to explain, and cannot take a lone question.
    if exam.transfer or material.model.concepts == "shuffled":
        return records
    if exam.save_model:
        files[FILE] = saved_bytes(backbone.files, material, weights, items)
    if not material.knowledge:
        return records
    if material.knowledge.encoder:
        records[0]["graph_encoder"] = items[material.knowledge.encoder.key].facts
    explainer, explain = Explainer(material, items), material.explain
    for index, (record, example) in enumerate(zip(records, examples, strict=True)):
        record["coverage"] = explainer.coverage(index, example.rows)
        if index >= max(explain.questions, explain.pictures):
            continue
        deletions = Deletions(model, example)
        explanation = explainer.explain(index, found[index], deletions.reading)
        record["attention"] = explanation.ranked()[:10]
        if index < explain.questions:
            random = np.random.default_rng(seed_from(material.questions[index].content))
            record["faithfulness"] = deletions.measures(random) if deletions.count else {}
        if index < explain.pictures:
            record["picture"] = f"explanations/{index}.png"
            files[record["picture"]] = explanation.picture()
    return records
