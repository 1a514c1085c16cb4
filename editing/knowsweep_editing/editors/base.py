"""The editor contract. An editor is its own settings; it imports torch only inside methods that edit."""

import math
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, get_args

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.models.checkpoints import Checkpoint
from knowsweep.presets import presets
from knowsweep.settings import Config, Settings, preset
from knowsweep.task import Record
from knowsweep_editing.data.cases import Case, Prompt, Request
from knowsweep_editing.editors.context import Setup, Workbench
from knowsweep_editing.editors.edits import EditSet, Tensors

if TYPE_CHECKING:
    from knowsweep_editing.interventions import Intervention
    from knowsweep_editing.interventions.weight_update import Stack, WeightUpdate
    from knowsweep_editing.many.merged import Merged

# "unseen" is the train split without any text of a test case, or of the split that is scored.
type Splits = Callable[[Literal["train", "valid", "unseen"]], Sequence[Case]]
Mode = Literal["single", "batch", "sequential"]
MODES: tuple[Mode, ...] = get_args(Mode)


class Edit(Protocol):
    """A value, computed without changing the backbone."""

    def intervention(self, prompt: Prompt) -> Intervention:
        """What the edit does to the model for this input."""

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        """Facts for the case's record, given the inputs that the edit was asked about."""


@dataclass(frozen=True)
class FixedEdit:
    """A weight update that is the same for every input."""

    stack: Stack
    slot: int
    losses: Sequence[float] = ()

    def intervention(self, prompt: Prompt) -> WeightUpdate:
        from knowsweep_editing.interventions.weight_update import WeightUpdate

        return WeightUpdate(self.stack, self.slot)

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        return loss_notes(self.losses)


def loss_notes(losses: Sequence[float]) -> Record:
    return {"losses": [loss if math.isfinite(loss) else None for loss in losses]}  # JSON has no NaN


class Editor(Settings, ABC):
    """Sees requests, and never which text is a rephrase or a locality probe."""

    name: str
    trains: ClassVar[bool] = False  # it learns from the train split, so a lone file must be cut
    modes: ClassVar[tuple[Mode, ...]] = ("single",)
    why_not: ClassVar[str] = "it makes each edit from the unedited model"  # the other modes

    def check_mode(self, mode: Mode) -> None:
        if mode not in self.modes:
            raise InputError(
                f"editor={self.name} has no mode={mode}, because {self.why_not}. "
                f"It has: {', '.join(self.modes)}."
            )

    def check(self, checkpoint: Checkpoint) -> None:
        """Raise `InputError` if these settings do not fit the backbone."""

    def sources(self) -> dict[str, str]:
        """The hash of each file that the settings name."""
        return {}

    def shared_needs(self, setup: Setup, checkpoint: Checkpoint, splits: Splits) -> list[Artefact]:
        """Artefacts for all edits of a trial. Their items are the `shared` argument below."""
        return []

    def input_needs(self, setup: Setup, request: Request, prompt: Prompt) -> list[Artefact]:
        """Artefacts that the edit of `request` looks up in the workbench when asked about `prompt`."""
        return []

    @abstractmethod
    def request_bytes(self, bench: Workbench, shared: Sequence[Item], request: Request) -> int:
        """The memory that one more request adds to a batch."""

    @abstractmethod
    def edit(self, bench: Workbench, shared: Sequence[Item], requests: Sequence[Request]) -> Sequence[Edit]:
        """One independent edit for each request."""

    def restore(self, bench: Workbench, requests: Sequence[Request], tensors: Tensors) -> EditSet:
        """Saved edits, or with no requests an empty set."""
        from knowsweep_editing.many.merged import Merged

        return Merged(self, bench, requests, tensors)

    def holding(self, bench: Workbench, request: Request, stack: Stack) -> Edit:
        """The edit that a stack of one slot stands for."""
        return FixedEdit(stack, 0)

    def extend(
        self, bench: Workbench, shared: Sequence[Item], so_far: Merged, requests: Sequence[Request]
    ) -> Stack:
        """For `modes` other than single: one slot that holds the edits so far and all of these."""
        raise NotImplementedError(f"{type(self).__name__} names modes that need `extend`.")

    def in_batches[Output](
        self,
        bench: Workbench,
        shared: Sequence[Item],
        requests: Sequence[Request],
        work: Callable[[Sequence[Request]], Sequence[Output]],
    ) -> list[Output]:
        from knowsweep.models.batching import in_batches

        return in_batches(work, requests, partial(self.request_bytes, bench, shared), bench.backbone.budget)

    def config(self) -> Config:
        """What `parse_editor` takes."""
        return {"_target_": f"{type(self).__module__}.{type(self).__name__}", **self.model_dump(mode="json")}


def editor_preset(editor: str, backbone: str | None, dataset: object) -> dict[str, Any]:
    """Without Hydra, what `conf/edit.yaml` composes for these presets."""
    settings = preset("editor", editor)
    for group, name in (
        ("tuned", f"{backbone}-{editor}"),
        ("tuned/by_dataset", f"{backbone}-{editor}-{dataset}"),
    ):
        if name in presets(group):
            settings |= preset(group, name)
    return settings


def parse_editor(config: Config) -> Editor:
    settings = {key: value for key, value in config.items() if key != "search_space"}
    target = settings.pop("_target_", "")
    try:
        kind: type[Editor] = pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"editor._target_={target} does not name an editor class: {error}") from None
    if not (isinstance(kind, type) and issubclass(kind, Editor)):
        raise InputError(f"editor._target_={target} is not a subclass of Editor.")
    return kind.parse(settings, "editor")


def check_layers(layers: Sequence[int] | None, checkpoint: Checkpoint) -> None:
    if layers and max(layers) >= checkpoint.layers:
        raise InputError(f"editor.layers: this backbone has only layers 0 to {checkpoint.layers - 1}.")
