"""The `knowsweep` command."""

import argparse
import sys
from importlib.metadata import entry_points, version
from pathlib import Path

from knowsweep.errors import plain_errors
from knowsweep.settings import Config
from knowsweep.task import Command

# Each is a function of that name in `cluster.commands`, which is slow to import.
_BEFORE_A_COMMAND = {
    "submit": "send the command that follows to a Ray or Slurm cluster",
    "prefetch": "check the command that follows and download its models and data",
}
_ON_A_FOLDER = {
    "status": "show how far a run or its job has come",
    "logs": "print a submitted job's log",
    "cancel": "stop a submitted job",
    "fetch": "bring a submitted job's results here",
}


def _doctor(config: Config) -> bool:
    from knowsweep.cluster.doctor import examine

    return examine(config)


def _ask(config: Config) -> None:
    from knowsweep.asking import ask

    ask(config)


def main() -> None:
    commands: dict[str, Command] = {
        entry.name: entry.load() for entry in entry_points(group="knowsweep.commands")
    }
    commands["ask"] = Command("put a question to a saved edit, fusion model or student", "ask", _ask)
    commands["run"] = Command("sweep a task of your own, named by --config-dir and --config-name", "sweep")
    commands["doctor"] = Command("check the versions, GPUs and editing on each node", "doctor", _doctor)
    parser = argparse.ArgumentParser(
        "knowsweep", description="Sweeps for putting knowledge into language models."
    )
    parser.add_argument("--version", action="version", version=version("knowsweep"))
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="command")
    for name, command in commands.items():
        subparsers.add_parser(name, help=command.summary)
    for name, summary in _BEFORE_A_COMMAND.items():
        subparsers.add_parser(name, help=summary, description=summary).add_argument("inner", choices=commands)
    for name, summary in _ON_A_FOLDER.items():
        subparsers.add_parser(name, help=summary, description=summary).add_argument("out", type=Path)

    # Hydra reads what follows a command's name.
    first = "".join(sys.argv[1:2])
    ours = 2 if first in commands else 3 if first in _BEFORE_A_COMMAND else len(sys.argv)
    options = parser.parse_args(sys.argv[1:ours])
    action = None
    if first not in commands:
        from knowsweep.cluster import commands as actions

        action = getattr(actions, first)
    if action and first in _ON_A_FOLDER:
        with plain_errors():
            action(options.out.expanduser().resolve())
        return

    from knowsweep.engine.launch import start

    name = sys.argv[ours - 1]
    sys.argv = [f"knowsweep {name}", *sys.argv[ours:]]
    start(name, commands[name], action)
