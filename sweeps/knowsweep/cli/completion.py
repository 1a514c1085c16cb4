"""`knowsweep complete`: the words that may end a command line, by bash's `complete -C` protocol."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from knowsweep.cli.help import config_texts, offered_presets, own_settings
from knowsweep.command import Command

SETUP = "complete -o nospace -o default -C 'knowsweep complete' knowsweep"


def complete(commands: Mapping[str, Command], names: Sequence[str]) -> None:
    if (line := os.environ.get("COMP_LINE")) is None:
        print(SETUP)
        return
    _, *words, last = re.split(r"\s+", line[: int(os.environ.get("COMP_POINT", len(line)))].lstrip())
    command = next((commands[word] for word in words[:2] if word in commands), None)
    if command:
        offered = _overrides(command, words, last)
    else:
        offered = (
            f"{name} "
            for name in (names if not words else commands if words[0] in ("submit", "prefetch") else ())
        )
    # The shell takes an equals sign for the end of a word, and replaces only what follows it.
    print(*(each[last.find("=") + 1 :] for each in sorted(set(offered)) if each.startswith(last)), sep="\n")


def _overrides(command: Command, typed: Sequence[str], last: str) -> Iterator[str]:
    groups = offered_presets(command)
    key, equals, value = last.partition("=")
    if equals:
        earlier = value[: value.rfind(",") + 1]
        yield from (f"{key}={earlier}{name.rstrip('*')}" for name in groups.get(key, ()))
        return
    yield from (f"{name}=" for text in config_texts(command.config) for name in own_settings(text))
    chosen = dict(word.partition("=")[::2] for word in typed)
    for group, names in groups.items():
        yield f"{group}="
        default = "".join(name[:-1] for name in names if name.endswith("*"))
        for preset in chosen.get(group, default).split(",") if key.startswith(f"{group}.") else ():
            for text in config_texts(preset, group):
                prefix = "" if "@package _global_" in text else f"{group}."
                yield from (f"{prefix}{name}=" for name in own_settings(text))
