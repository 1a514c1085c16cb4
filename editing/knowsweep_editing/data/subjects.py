"""Where a prompt's subject lies, as far as text alone can tell."""

import unicodedata
from typing import Literal

import regex  # unlike that of `re`, its \w includes combining marks

from knowsweep.io.words import Span
from knowsweep_editing.data.cases import Prompt

type Route = Literal["given", "edit", "guessed"]

_QUOTES = ("'\u2018\u2019", '"\u201c\u201d')


def find_subject(text: str, subject: str, start: int = 0, inside_words: bool = False) -> Span | None:
    """Find the first occurrence as whole words in any case, or failing that `inside_words` if allowed."""
    # NFC replaces a few signs outright, such as that for ohms, so the subject as typed is tried too.
    spellings = ("".join(map(_spellings, word)) for word in unicodedata.normalize("NFC", subject).split())
    words = rf"(?:{r'\s+'.join(spellings)}|{regex.escape(subject)})"
    whole = rf"(?<!\w){words}(?!\w)"
    for pattern in (whole, words) if inside_words else (whole,):
        if match := regex.compile(pattern, regex.IGNORECASE).search(text, start):
            return match.span()
    return None


def _spellings(character: str) -> str:
    """A word processor curls quotation marks, and some systems store an accent apart from its letter."""
    if marks := next((each for each in _QUOTES if character in each), None):
        return f"[{marks}]"
    apart = unicodedata.normalize("NFD", character)
    return regex.escape(character) if apart == character else f"(?:{character}|{regex.escape(apart)})"


def after_instruction(text: str, instruction: str) -> int:
    return len(instruction) if text.startswith(instruction) and text != instruction else 0


def locate_subject(prompt: Prompt, edit_subject: str | None, instruction: str) -> tuple[Span | None, Route]:
    """Find the prompt's own subject, or else the edit's. Without either, tracing guesses from surprisal."""
    text, start = prompt.text, after_instruction(prompt.text, instruction)
    if prompt.subject:
        for offset in (start, 0):
            if span := find_subject(text, prompt.subject, offset, inside_words=True):
                return span, "given"
    if edit_subject and (span := find_subject(text, edit_subject, start)):
        return span, "edit"
    return None, "guessed"
