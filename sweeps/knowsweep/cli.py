"""The `knowsweep` command. Whatever is slow to import waits until it is needed."""

import argparse
import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import Any

from knowsweep.command import Command
from knowsweep.errors import InputError, alternatives, plain_errors

# Each of these is a function of that name in `cluster.commands`.
_BEFORE_A_COMMAND = {
    "submit": "send the command that follows to a Ray or Slurm cluster",
    "prefetch": "check the command that follows and download its models and data",
}
_ON_A_FOLDER = {
    "status": "show a run's progress, its best trial so far and the time left",
    "logs": "print a submitted job's log",
    "cancel": "stop a submitted job",
    "fetch": "bring a submitted job's results here",
}


def _doctor(config: Mapping[str, Any]) -> bool:
    from knowsweep.cluster.doctor import examine

    return examine(config)


def _ask(config: Mapping[str, Any]) -> None:
    from knowsweep.asking import ask

    ask(config)


def all_commands() -> dict[str, Command]:
    """Those that take Hydra overrides."""
    return {entry.name: entry.load() for entry in entry_points(group="knowsweep.commands")} | {
        "ask": Command("put a question to a saved edit, fusion model or student", "ask", _ask, "edit=FILE"),
        "run": Command("sweep a task of your own, named by --config-dir and --config-name", "sweep"),
        "doctor": Command("check the versions, GPUs and editing on each node", "doctor", _doctor),
    }


def main() -> None:
    commands, arguments = all_commands(), sys.argv[1:]
    parser, names = _parser(commands)
    first = "".join(arguments[:1])
    if first and not first.startswith("-") and first not in names:
        with plain_errors():
            raise InputError(f"There is no command {first}. {alternatives(first, names)}")
    # Hydra reads what follows a command's name.
    ours = 1 if first in commands else 2 if first in _BEFORE_A_COMMAND else len(arguments)
    options = parser.parse_args(arguments[:ours] or ["--help"])
    if (name := getattr(options, "inner", first)) not in commands:
        with plain_errors():
            _without_hydra(options)
    elif {"-h", "--help"} & set(arguments[ours:]):
        print(commands[name].help(name))
    else:
        from knowsweep.engine.launch import start

        instead = getattr(import_module("knowsweep.cluster.commands"), first) if first != name else None
        start(name, commands[name], arguments[ours:], instead)


def _parser(commands: Mapping[str, Command]) -> tuple[argparse.ArgumentParser, list[str]]:
    parser = argparse.ArgumentParser(
        "knowsweep",
        description="Sweeps for putting knowledge into language models.",
        epilog=commands["edit"].listed_presets("presets of edit") + "\n\nFor more: knowsweep COMMAND --help",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=version("knowsweep"))
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="command")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return subparsers.add_parser(name, help=summary, description=summary)

    for name, command in commands.items():
        add(name, command.summary)
    report = add("report", "write a run's report again, or compare several runs")
    report.add_argument("runs", nargs="+", type=_path, help="run folders, finished or not")
    report.add_argument("--out", type=_path, help="the page; by default the run's own, or comparison.html")
    cache = add("cache", "list or clean the artefact cache")
    cache.add_argument("action", nargs="?", choices=["list", "clean"], default="list")
    cache.add_argument("kinds", nargs="*", help="only these; clean spares paid replies unless they are named")
    cache.add_argument("--older-than", type=float, default=0, metavar="DAYS", help="only such items")
    for name, summary in _BEFORE_A_COMMAND.items():
        add(name, summary).add_argument("inner", choices=commands)
    for name, summary in _ON_A_FOLDER.items():
        add(name, summary).add_argument("out", type=_path)
    return parser, list(subparsers.choices)


def _without_hydra(options: argparse.Namespace) -> None:
    if options.command == "report":
        from knowsweep.engine.reporting import report

        report(options.runs, options.out)
    elif options.command == "cache":
        from knowsweep.caching import clean_cache, list_cache

        (clean_cache if options.action == "clean" else list_cache)(options.kinds, options.older_than)
    else:
        getattr(import_module("knowsweep.cluster.commands"), options.command)(options.out)


def _path(text: str) -> Path:
    return Path(text).expanduser().resolve()
