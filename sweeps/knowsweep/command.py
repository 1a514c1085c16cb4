"""A subcommand, and its help. Every one is imported at start-up, so this imports little."""

import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from knowsweep.presets import preset_files, presets

# Patterns for `Command.offers`. They name our presets of other kinds, so that a user's own always show.
_LARGE = "chatdoctor|gpt-j|llama|medgemma|meditron|mistral|qwen|smollm"
DECODERS = "(?!bert|biobert|biolink|minilm|t5|flan)"
ENCODERS = f"(?!{_LARGE}|biomedlm|gpt2|t5|flan)"
STUDENTS = f"(?!{_LARGE})"
QUESTIONS = "(?!medcf|medfe|zsre|counterfact|sample)"
EDITS = "(?!questions|medqa|medmcqa|headqa|mmlu|commonsenseqa|openbookqa)"

_SWEEP_FLAGS = """
  -m                 run a grid (key=a,b) or a search (search=NAME)
  --dry-run          print the trials, the artefacts to compute and the resources, and stop"""
_FLAGS = """
  --cfg job          print every setting, and stop
  --config-dir DIR   also look for presets there; KNOWSWEEP_CONFIG_DIR sets it for every command"""


@dataclass(frozen=True)
class Command:
    """Registered under the entry point group `knowsweep.commands`.

    `config` is a primary Hydra config. Unless `action` takes it, it names a `task` for the engine to run.
    """

    summary: str
    config: str
    # It returns False if it failed. A dotted name in its place is imported only when the command runs.
    action: Callable[[Mapping[str, Any]], bool | None] | str | None = None
    example: str = ""
    # By group, a pattern for the presets that suit this command, where others share the group.
    offers: Mapping[str, str] = field(default_factory=dict)

    def presets(self) -> dict[str, list[str]]:
        """By group. The default is marked with a star."""
        chosen = re.findall(r"^  - (\w+): ([\w.-]+)", self._text(), re.MULTILINE)
        return {
            group: [
                name + "*" * (name == default)
                for name in presets(group)
                if re.match(self.offers.get(group, ""), name)
            ]
            for group, default in chosen
        }

    def listed_presets(self, heading: str) -> str:
        listed = [
            textwrap.fill(
                " ".join(names),
                100,
                initial_indent=f"  {group + '=':<12}",
                subsequent_indent=" " * 14,
                break_on_hyphens=False,
            )
            for group, names in self.presets().items()
            if names
        ]
        return "\n".join([f"{heading} (* by default):", *listed]) if listed else ""

    def help(self, name: str) -> str:
        # What users never type: lists of defaults, whole-line comments, and the names of code.
        hidden = r"^(#.*|(defaults|hydra|answerers):.*(\n +.*)*|task:.*|)\n"
        settings = textwrap.indent(re.sub(hidden, "", self._text(), flags=re.MULTILINE), "  ")
        parts = [
            f"usage: knowsweep {name} [flags] [key=value ...]",
            f"{self.summary[0].upper()}{self.summary[1:]}.",
            self.example and f"example:\n  knowsweep {name} {self.example}",
            f"flags:{'' if self.action else _SWEEP_FLAGS}{_FLAGS}",
            self.listed_presets("presets, each with settings of its own"),
            settings and f"settings, nested ones as section.key=value:\n{settings.rstrip()}",
        ]
        return "\n\n".join(filter(None, parts))

    def _text(self, config: str = "") -> str:
        """Of the primary config, then of those that it extends."""
        file = preset_files("").get(config or self.config)
        text = file.read_text("utf-8") if file else ""
        return text + "".join(map(self._text, re.findall(r"^  - ([a-z]\w*)$", text, re.MULTILINE)))
