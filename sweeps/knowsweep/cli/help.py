"""A command's help: its presets and settings, read from its config without Hydra."""

import textwrap
from collections.abc import Iterator
from fnmatch import fnmatch

import yaml

from knowsweep.command import Command
from knowsweep.presets import CONF, conf_table, preset_files, presets

_SWEEP_FLAGS = """
  -m                 run a grid (key=a,b) or a search (search=NAME)
  --dry-run          print the trials, the artefacts to compute and the resources, and stop"""
_FLAGS = """
  --cfg job          print every setting, and stop
  --config-dir DIR   also look for presets there; KNOWSWEEP_CONFIG_DIR sets it for every command"""
_NEVER_TYPED = ("defaults", "hydra", "answerers", "task", "chosen", "typed")


def command_help(name: str, command: Command) -> str:
    settings = textwrap.indent(setting_lines(command.config), "  ")
    parts = [
        f"usage: knowsweep {name} [flags] [key=value ...]",
        f"{command.summary[0].upper()}{command.summary[1:]}.",
        command.example and f"example:\n  knowsweep {name} {command.example}",
        f"flags:{'' if command.action else _SWEEP_FLAGS}{_FLAGS}",
        listed_presets(command, "presets, each with settings of its own"),
        settings and f"settings, nested ones as section.key=value:\n{settings}",
    ]
    return "\n\n".join(filter(None, parts))


def setting_lines(config: str) -> str:
    return "\n".join(line for text in config_texts(config) for line in _setting_lines(text))


def offered_presets(command: Command) -> dict[str, list[str]]:
    """List the presets that suit a command, by group. The default is marked with a star."""
    entries = (
        each for text in config_texts(command.config) for each in _defaults(text) if isinstance(each, dict)
    )
    chosen = {group: name for each in entries for group, name in each.items() if group.isidentifier()}
    patterns = conf_table("help").get(command.config, {})
    offered = {
        group: [
            name + "*" * (name == default)
            for name, file in sorted(preset_files(group).items())
            if not file.is_relative_to(CONF) or any(fnmatch(name, each) for each in patterns.get(group, "*"))
        ]
        for group, default in chosen.items()
    }
    if "search" in offered and (group := conf_table("task_keys")["preset_searches"]["group"]) in offered:
        offered["search"] += [name for name in presets(group) if name != "none"]
    return offered


def listed_presets(command: Command, heading: str) -> str:
    fill = textwrap.TextWrapper(100, subsequent_indent=" " * 14, break_on_hyphens=False).fill
    offered = offered_presets(command).items()
    lines = [fill(f"  {group + '=':<12}{' '.join(names)}") for group, names in offered if names]
    return "\n".join([f"{heading} (* by default):", *lines]) if lines else ""


def config_texts(config: str, group: str = "") -> Iterator[str]:
    """Yield the text of a primary config or a preset, then of those that it extends."""
    if file := preset_files(group).get(config):
        yield (text := file.read_text("utf-8"))
        yield from (
            each for name in _defaults(text) if isinstance(name, str) for each in config_texts(name, group)
        )


def own_settings(text: str) -> Iterator[str]:
    """Yield the dotted names of what a user may type, of the settings in one config file."""

    def names(node: object, prefix: str) -> Iterator[str]:
        for key, value in node.items() if isinstance(node, dict) else ():
            if key not in _NEVER_TYPED and not str(key).startswith("_"):
                yield from names(value, f"{prefix}{key}.") if isinstance(value, dict) else [f"{prefix}{key}"]

    return names(yaml.load(text, yaml.CSafeLoader), "")


def _defaults(text: str) -> list[object]:
    return list((yaml.load(text, yaml.CSafeLoader) or {}).get("defaults", ()))


def _setting_lines(text: str) -> Iterator[str]:
    """Yield the lines that set what a user may type, with the comments at their ends."""
    document = yaml.compose(text, yaml.CSafeLoader)
    keys = {key.start_mark.line: key.value for key, _ in document.value} if document else {}
    key = "defaults"
    for number, line in enumerate(text.splitlines()):
        if (key := keys.get(number, key)) not in _NEVER_TYPED and line and not line.startswith("#"):
            yield line
