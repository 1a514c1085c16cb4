"""Asking a saved fusion model, from Python and as `knowsweep ask`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.io.artefacts import ArtefactCache, Item
from knowsweep.io.files import write_atomically
from knowsweep.io.outputs import write_unnamed
from knowsweep.models.pretrained import Pretrained
from knowsweep.questions.datasets import Split
from knowsweep.questions.questions import Question
from knowsweep.questions.reader import typed_question
from knowsweep.questions.saved_model import WEIGHTS, Asked, print_answer, read_saved
from knowsweep.settings import Config
from knowsweep_fusion.graph.concepts import link, linker_for
from knowsweep_fusion.explain.explainer import Explainer
from knowsweep_fusion.explain.faithfulness import Deletions
from knowsweep_fusion.model.inputs import examples_of
from knowsweep_fusion.artefacts import Materials, semrep_artefact
from knowsweep_fusion.model.network import Fusion
from knowsweep_fusion.explain.explanation import NO_CONCEPT, Explanation
from knowsweep_fusion.preparing import prepare
from knowsweep_fusion.model.storage import LABEL, FusionManifest, stored_knowledge
from knowsweep_fusion.settings import ExplainSettings


class Model:
    """`backbone` are settings under `backbone.`, such as the `path` of a copy."""

    def __init__(self, file: str | Path, semrep: str | Path | None = None, **backbone: Any) -> None:
        saved = read_saved(file, LABEL)
        self._manifest = manifest = FusionManifest.parse(saved.facts, str(file))
        if semrep and not (manifest.linker and manifest.linker.name == "semrep"):
            raise InputError(f"semrep has no effect, since {file} does not link with SemRep. Leave it out.")
        self._backbone = Pretrained(manifest.find_backbone(backbone))
        self._model = Fusion(self._backbone, manifest.model).to(self._backbone.device)
        self._model.restore(saved.part(WEIGHTS))
        self._knowledge, self._items = None, dict[str, Item]()
        if manifest.linker:
            linker = manifest.linker.model_copy(update={"path": semrep and Path(semrep)})
            self._knowledge, self._items = stored_knowledge(saved, linker)
            links = [ArtefactCache()[each] for each in filter(None, [semrep_artefact(linker)])]
            self._linker = linker_for(linker, self._items[self._knowledge.graph.key], *links)

    def ask(self, question: str, options: Sequence[str]) -> Explanation:
        return self.ask_all([typed_question(question, options)])[0]

    def ask_all(self, questions: Sequence[Question]) -> list[Explanation]:
        """Nothing about the questions is cached."""
        split, unused = Split(tuple(questions), "", ""), ExplainSettings(questions=0, pictures=0)
        material = Materials().of(split, self._manifest.model, unused, "", self._knowledge)
        items = dict(self._items)
        if material.links:
            items[material.links.key] = link(self._linker, [each.content for each in questions])
        for artefact in material.needs:
            (items[artefact.key],) = prepare(self._backbone, [artefact], items)
        examples = examples_of(self._backbone, material, items)
        found = self._model.probabilities(examples)
        if not self._knowledge:
            return [
                Explanation(question, each.tolist(), [[]] * len(question.content), [], [NO_CONCEPT], [1.0])
                for question, each in zip(questions, found, strict=True)
            ]
        explainer = Explainer(material, items)
        return [
            explainer.explain(index, found[index], Deletions(self._model, example).reading)
            for index, example in enumerate(examples)
        ]


class _Ask(Asked):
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
            write_unnamed({out: explanation.picture()})
        print(f"Wrote {out}")
