"""Where a prompt's subject lies, as far as text alone can tell."""

import re
from typing import Literal

from knowsweep.toolkit.words import Span
from knowsweep_editing.cases import Prompt

type Route = Literal["given", "edit", "guessed"]


def find_subject(text: str, subject: str, start: int = 0, inside_words: bool = False) -> Span | None:
    """The first occurrence as whole words in any case; failing that, if allowed, inside other words."""
    words = r"\s+".join(map(re.escape, subject.split()))
    patterns = [rf"(?<!\w){words}(?!\w)", words] if inside_words else [rf"(?<!\w){words}(?!\w)"]
    for pattern in patterns:
        if match := re.compile(pattern, re.IGNORECASE).search(text, start):
            return match.span()
    return None


def after_instruction(text: str, instruction: str) -> int:
    return len(instruction) if text.startswith(instruction) and text != instruction else 0


def locate_subject(prompt: Prompt, edit_subject: str | None, instruction: str) -> tuple[Span | None, Route]:
    """The data's subject, else the edit's. Without either, tracing guesses one from surprisal."""
    text, start = prompt.text, after_instruction(prompt.text, instruction)
    if prompt.subject:
        for offset in (start, 0):
            if span := find_subject(text, prompt.subject, offset, inside_words=True):
                return span, "given"
    if edit_subject and (span := find_subject(text, edit_subject, start)):
        return span, "edit"
    return None, "guessed"
