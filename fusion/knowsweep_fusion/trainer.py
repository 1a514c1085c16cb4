"""Runs the fusion task's shards on a worker: epochs and evaluations."""

from typing import Any

from knowsweep.errors import InputError
from knowsweep.models.files import ModelFiles
from knowsweep.models.pretrained import Pretrained
from knowsweep.questions.saved_model import FILE
from knowsweep.questions.task import Evaluation
from knowsweep.questions.training import Trainer
from knowsweep.task import Items, Record
from knowsweep_fusion.artefacts import FusionData, PathData
from knowsweep_fusion.explain.explanation import AttentionExplainer
from knowsweep_fusion.explain.paths import PathExplainer
from knowsweep_fusion.model.inputs import Example, examples_of
from knowsweep_fusion.model.network import FusionModel
from knowsweep_fusion.model.storage import saved_bytes
from knowsweep_fusion.paths.network import PathModel, path_examples

type Data = FusionData | PathData


def explainer_of(data: Data, items: Items, model: Any) -> AttentionExplainer | PathExplainer:
    return (
        PathExplainer(data, items, model)
        if isinstance(data, PathData)
        else AttentionExplainer(data, items, model)
    )


class FusionTrainer(Trainer[Data, Example[Any]]):
    def __init__(self, files: ModelFiles) -> None:
        super().__init__(Pretrained(files))

    def build(self, data: Data) -> FusionModel | PathModel:
        return (
            PathModel(data.model, len(data.questions))
            if isinstance(data, PathData)
            else FusionModel(self.backbone, data.model)
        )

    def examples(self, data: Data, items: Items, training: bool = False) -> list[Example[Any]]:
        if isinstance(data, PathData):
            if training and data.paths and not items[data.paths.key].arrays["strengths"].any():
                raise InputError(
                    "No path of the graph joins a training question to an option. Check graph and linker."
                )
            return path_examples(data, items, self.backbone.device)
        examples = examples_of(self.backbone, data, items)
        if training and data.concepts and not examples[0].inputs.roles.any():
            raise InputError(
                "No training question mentions any concept of the graph. Check graph and linker."
            )
        return examples

    def evaluate(self, shard: Evaluation[Data], items: Items) -> list[Record]:
        records, model, examples, probabilities = self.predict(shard, items)
        data = shard.data
        # A control that reads another question's concepts explains nothing, and cannot take a lone question.
        if shard.transfer or (isinstance(data, FusionData) and data.model.concepts == "shuffled"):
            return records
        files = records[0]["files"] = {}
        if shard.save_model:
            files[FILE] = saved_bytes(self.backbone.files, data, model.weights(), items)
        if not data.kg:
            return records
        if data.kg.encoder:
            records[0]["graph_encoder"] = items[data.kg.encoder.key].facts
        explainer, explain = explainer_of(data, items, model), data.explain
        for index, (record, example) in enumerate(zip(records, examples, strict=True)):
            record["coverage"] = explainer.coverage(index, example.rows)
            if index >= max(explain.questions, explain.pictures):
                continue
            explanation = explainer.explain(index, probabilities[index], example)
            record["attention"] = explanation.ranked()[:10]
            if index < explain.questions:
                record["faithfulness"] = explainer.faithfulness(index, example)
            if index < explain.pictures:
                record["picture"] = f"explanations/{index}.png"
                files[record["picture"]] = explanation.picture()
        return records
