"""Asking a saved fusion model, from Python and as `knowsweep ask`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, ArtefactCache, Item, compute
from knowsweep.io.files import write_atomically
from knowsweep.io.outputs import write_outputs
from knowsweep.questions.datasets import Split
from knowsweep.questions.questions import Question
from knowsweep.questions.reader import typed_question
from knowsweep.questions.saved_model import WEIGHTS, AskSettings, print_answer
from knowsweep.settings import Config
from knowsweep_fusion.artefacts import DataBuilder, semrep_artefact
from knowsweep_fusion.explain.explanation import NO_CONCEPT, Explanation
from knowsweep_fusion.graph.concepts import link, linker_for
from knowsweep_fusion.model.storage import DATASTORE, FusionManifest, stored_graph
from knowsweep_fusion.settings import PathSettings
from knowsweep_fusion.trainer import Data, FusionTrainer, explainer_of


class Model:
    """A saved fusion model. `backbone` takes the settings under `backbone.`, such as the `path` of a copy."""

    def __init__(self, file: str | Path, semrep: str | Path | None = None, **backbone: Any) -> None:
        manifest, saved = FusionManifest.read(file)
        if semrep and not (manifest.linker and manifest.linker.name == "semrep"):
            raise InputError(f"semrep has no effect, since {file} does not link with SemRep. Leave it out.")
        self._settings, self._trainer = manifest.model, FusionTrainer(manifest.find_backbone(backbone))
        self._kg, self._items = None, dict[str, Item]()
        if manifest.linker:
            linker = manifest.linker.model_copy(update={"path": semrep and Path(semrep)})
            self._kg, self._items = stored_graph(saved, linker)
            links = [ArtefactCache()[each] for each in filter(None, [semrep_artefact(linker)])]
            self._linker = linker_for(linker, self._items[self._kg.graph.key], *links)
        self._datastore = Artefact("datastore", {}) if saved.part(DATASTORE) else None
        if self._datastore:
            self._items[self._datastore.key] = Item({}, saved.part(DATASTORE))
        self._model = self._trainer.restored(self._data([]), saved.part(WEIGHTS))

    def ask(self, question: str, options: Sequence[str]) -> Explanation:
        return self.ask_all([typed_question(question, options)])[0]

    def ask_all(self, questions: Sequence[Question]) -> list[Explanation]:
        """Nothing about the questions is cached."""
        data, items = self._data(questions), dict(self._items)

        def provide(artefact: Artefact) -> None:
            if artefact.kind == "link":  # the linker is slow to build, so it is kept
                items[artefact.key] = link(self._linker, artefact.spec["questions"])
            elif artefact.key not in items:
                for need in artefact.needs:
                    provide(need)
                (items[artefact.key],) = compute(self._trainer, [artefact], items)

        for artefact in data.needs:
            provide(artefact)
        examples = self._trainer.examples(data, items)
        found = self._model.probabilities(examples)
        if not self._kg:
            return [
                Explanation(question, each.tolist(), [[]] * len(question.content), [], [NO_CONCEPT], [1.0])
                for question, each in zip(questions, found, strict=True)
            ]
        explainer = explainer_of(data, items, self._model)
        return [explainer.explain(index, found[index], example) for index, example in enumerate(examples)]

    def _data(self, questions: Sequence[Question]) -> Data:
        split, settings = Split(tuple(questions), "", ""), self._settings
        if isinstance(settings, PathSettings):
            return DataBuilder().for_paths(split, settings, "", self._kg, self._datastore)
        return DataBuilder().for_attention(split, settings, "", self._kg)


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
        print(
            f"{explanation.measure}:",
            *(f"{weight:5.0%} {label}" for label, weight in explanation.ranked()[:5]),
            sep="\n",
        )
        out = given.with_name(f"{given.stem}-{number}.png" if command.questions else f"{given.stem}.png")
        if command.out and out == given:
            write_atomically(out, explanation.picture())
        else:
            write_outputs({out: explanation.picture()})
        print(f"Wrote {out}")
