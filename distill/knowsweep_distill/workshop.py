"""What a distill worker keeps between jobs."""

from collections.abc import Callable
from typing import Any

import torch

from knowsweep.models.files import ModelFiles
from knowsweep.models.pretrained import Pretrained


class Workshop:
    """The student's files, and one helper at a time, such as the teacher: two may not fit."""

    def __init__(self, student: ModelFiles) -> None:
        is_t5 = student.kind == "encoder_decoder"
        self.student = Pretrained(student, "AutoModelForSeq2SeqLM" if is_t5 else "AutoModel")
        self._held: tuple[tuple[str, Any], Any] | None = None

    def helper[Source, Helper](self, role: str, source: Source, load: Callable[[Source], Helper]) -> Helper:
        if not self._held or self._held[0] != (role, source):
            self.clear()
            self._held = ((role, source), load(source))
        helper: Helper = self._held[1]
        return helper

    def clear(self) -> None:
        self._held = None
        torch.cuda.empty_cache()
