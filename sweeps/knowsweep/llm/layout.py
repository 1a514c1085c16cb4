"""The layout that a reply must have, as a regular expression for decoding and as a JSON schema."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

# The bounds stop a model that would ramble. A full stop within a word, as in 2.5, ends no sentence.
_SENTENCE = r"[^\s(](?:[^\n.]|\.[^\s.]){2,200}\."
_LONGEST = 600  # characters in a line of structured output
_PROSE = rf"{_SENTENCE}(?: {_SENTENCE}){{0,2}}"


@dataclass(frozen=True)
class Line:
    name: str  # its key in JSON
    label: str = ""  # what it begins with in text
    choices: tuple[str, ...] = ()  # without any, it holds one to three sentences


@dataclass(frozen=True)
class Layout:
    lines: tuple[Line, ...]

    def pattern(self) -> str:
        values = ["|".join(map(_literal, line.choices)) or _PROSE for line in self.lines]
        lines = (f"{_literal(line.label)}(?:{value})" for line, value in zip(self.lines, values, strict=True))
        return " ?" + r"\n".join(lines)

    def response_format(self) -> dict[str, Any]:
        """Ask for structured output, as OpenAI defines it."""
        fields = {
            line.name: {"type": "string"}
            | ({"enum": list(line.choices)} if line.choices else {"maxLength": _LONGEST})
            for line in self.lines
        }
        schema = {
            "type": "object",
            "properties": fields,
            "required": [*fields],
            "additionalProperties": False,
        }
        return {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}

    def as_text(self, reply: str) -> str:
        """Write structured output as lines. The reply of a server that ignored the schema stays as it is."""
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            fields = json.loads(reply)
            return "\n".join(line.label + " ".join(fields[line.name].split()) for line in self.lines)
        return reply


def _literal(text: str) -> str:
    return re.escape(text).replace("\\ ", " ")
