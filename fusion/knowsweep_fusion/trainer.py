"""Runs the fusion task's shards on a worker."""

import numpy as np

from knowsweep.errors import InputError
from knowsweep.io.files import seed_from
from knowsweep.models.files import ModelFiles
from knowsweep.models.pretrained import Pretrained
from knowsweep.questions.saved_model import FILE
from knowsweep.questions.task import Evaluation
from knowsweep.questions.training import Trainer
from knowsweep.task import Items, Record
from knowsweep_fusion.artefacts import FusionData
from knowsweep_fusion.explain.explanation import Explainer
from knowsweep_fusion.explain.faithfulness import Deletions
from knowsweep_fusion.model.inputs import Example, examples_of
from knowsweep_fusion.model.network import FusionModel
from knowsweep_fusion.model.storage import saved_bytes


class FusionTrainer(Trainer[FusionData, Example]):
    def __init__(self, files: ModelFiles) -> None:
        super().__init__(Pretrained(files))

    def build(self, data: FusionData) -> FusionModel:
        return FusionModel(self.backbone, data.model)

    def examples(self, data: FusionData, items: Items, training: bool = False) -> list[Example]:
        examples = examples_of(self.backbone, data, items)
        if training and data.concepts and not examples[0].inputs.roles.any():
            raise InputError(
                "No training question mentions any concept of the graph. Check graph and linker."
            )
        return examples

    def evaluate(self, shard: Evaluation[FusionData], items: Items) -> list[Record]:
        records, model, examples, probabilities = self.predict(shard, items)
        data = shard.data
        # A control that reads another question's concepts explains nothing, and cannot take a lone question.
        if shard.transfer or data.model.concepts == "shuffled":
            return records
        files = records[0]["files"] = {}
        if shard.save_model:
            files[FILE] = saved_bytes(self.backbone.files, data, model.weights(), items)
        if not data.kg:
            return records
        if data.kg.encoder:
            records[0]["graph_encoder"] = items[data.kg.encoder.key].facts
        explainer, explain = Explainer(data, items), data.explain
        for index, (record, example) in enumerate(zip(records, examples, strict=True)):
            record["coverage"] = explainer.coverage(index, example.rows)
            if index >= max(explain.questions, explain.pictures):
                continue
            deletions = Deletions(model, example)
            explanation = explainer.explain(index, probabilities[index], deletions)
            record["attention"] = explanation.ranked()[:10]
            if index < explain.questions:
                random = np.random.default_rng(seed_from(data.questions[index].content))
                record["faithfulness"] = deletions.measures(random) if deletions.count else {}
            if index < explain.pictures:
                record["picture"] = f"explanations/{index}.png"
                files[record["picture"]] = explanation.picture()
        return records
