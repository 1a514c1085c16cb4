"""The options that a multiple-choice prompt lists, and which of them an answer names."""

import re
from string import ascii_uppercase

from knowsweep_editing.data.subjects import find_subject

_LABEL = r"(?<!\S)\(?{}[.:)]\s*"
_LETTER = re.compile(r"\W*(?i:(?:the )?(?:correct )?(?:answer|option)(?: is)?\W*)?([A-Z])(?:[.:)*]|$)")


def options_in(prompt: str) -> dict[str, str]:
    """Find the text of each option by its letter. They are looked for from the end, past any "vitamin A."."""
    for count in range(10, 1, -1):
        options, end = {}, len(prompt)
        for letter in reversed(ascii_uppercase[:count]):
            if not (labels := list(re.finditer(_LABEL.format(letter), prompt[:end]))):
                break
            options[letter] = prompt[labels[-1].end() : end].partition("\n")[0].strip(" .,;")
            end = labels[-1].start()
        else:
            return dict(reversed(options.items()))
    return {}


def option_named(answer: str, options: dict[str, str]) -> str | None:
    """Return the letter that an answer opens with, or else that of the only option which it spells out."""
    if (opening := _LETTER.match(answer)) and opening[1] in options:
        return opening[1]
    named = {letter: text for letter, text in options.items() if text and find_subject(answer, text)}
    # "Type 2 diabetes" also spells out an option "diabetes".
    longest = max(named, key=lambda letter: len(named[letter]), default=None)
    return longest if longest and all(find_subject(named[longest], text) for text in named.values()) else None
