"""Asking a saved fusion model, from Python and as `knowsweep ask`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.io.artefacts import ArtefactCache, Item, compute
from knowsweep.io.files import write_atomically
from knowsweep.io.outputs import write_outputs
from knowsweep.questions.datasets import Split
from knowsweep.questions.questions import Question
from knowsweep.questions.reader import typed_question
from knowsweep.questions.saved_model import WEIGHTS, AskSettings, print_answer
from knowsweep.settings import Config
from knowsweep_fusion.artefacts import DataBuilder, FusionData, semrep_artefact
from knowsweep_fusion.explain.explanation import NO_CONCEPT, Explainer, Explanation
from knowsweep_fusion.explain.faithfulness import Deletions
from knowsweep_fusion.graph.concepts import link, linker_for
from knowsweep_fusion.model.storage import FusionManifest, stored_graph
from knowsweep_fusion.trainer import FusionTrainer


class Model:
    """A saved fusion model. `backbone` takes the settings under `backbone.`, such as the `path` of a copy."""

    def __init__(self, file: str | Path, semrep: str | Path | None = None, **backbone: Any) -> None:
        manifest, saved = FusionManifest.read(file)
        if semrep and not (manifest.linker and manifest.linker.name == "semrep"):
            raise InputError(f"semrep has no effect, since {file} does not link with SemRep. Leave it out.")
        self._settings, self._trainer = manifest.model, FusionTrainer(manifest.find_backbone(backbone))
        self._model = self._trainer.restored(FusionData((), manifest.model), saved.part(WEIGHTS))
        self._kg, self._items = None, dict[str, Item]()
        if manifest.linker:
            linker = manifest.linker.model_copy(update={"path": semrep and Path(semrep)})
            self._kg, self._items = stored_graph(saved, linker)
            links = [ArtefactCache()[each] for each in filter(None, [semrep_artefact(linker)])]
            self._linker = linker_for(linker, self._items[self._kg.graph.key], *links)

    def ask(self, question: str, options: Sequence[str]) -> Explanation:
        return self.ask_all([typed_question(question, options)])[0]

    def ask_all(self, questions: Sequence[Question]) -> list[Explanation]:
        """Nothing about the questions is cached."""
        data = DataBuilder().of(Split(tuple(questions), "", ""), self._settings, "", self._kg)
        items = dict(self._items)
        if data.links:
            items[data.links.key] = link(self._linker, [each.content for each in questions])
        for artefact in data.needs:
            (items[artefact.key],) = compute(self._trainer, [artefact], items)
        examples = self._trainer.examples(data, items)
        found = self._model.probabilities(examples)
        if not self._kg:
            return [
                Explanation(question, each.tolist(), [[]] * len(question.content), [], [NO_CONCEPT], [1.0])
                for question, each in zip(questions, found, strict=True)
            ]
        explainer = Explainer(data, items)
        return [
            explainer.explain(index, found[index], Deletions(self._model, example))
            for index, example in enumerate(examples)
        ]


class _Ask(AskSettings):
    out: Path | None
    semrep: Path | None


def ask(config: Config) -> None:
    command = _Ask.parse(config)
    given = (command.out or Path("explanation.png")).expanduser()
    if given.suffix.lower() not in ("", ".png"):
        raise InputError(f"out={command.out} must end in .png.")
    questions = command.all_questions()
    explanations = Model(command.model, command.semrep, **command.backbone).ask_all(questions)
    for number, explanation in enumerate(explanations, start=1):
        print_answer(explanation.question, explanation.probabilities)
        print("Attention:", ", ".join(f"{label} {weight:.0%}" for label, weight in explanation.ranked()[:5]))
        out = given.with_name(f"{given.stem}-{number}.png" if command.questions else f"{given.stem}.png")
        if command.out and out == given:
            write_atomically(out, explanation.picture())
        else:
            write_outputs({out: explanation.picture()})
        print(f"Wrote {out}")
