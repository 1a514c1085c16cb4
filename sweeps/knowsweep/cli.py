"""The `knowsweep` command."""

import argparse
import sys
from importlib.metadata import entry_points, version

from knowsweep.task import Command


def main() -> None:
    commands: dict[str, Command] = {
        entry.name: entry.load() for entry in entry_points(group="knowsweep.commands")
    }
    parser = argparse.ArgumentParser(
        "knowsweep", description="Sweeps for putting knowledge into language models."
    )
    parser.add_argument("--version", action="version", version=version("knowsweep"))
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="command")
    for name, command in commands.items():
        subparsers.add_parser(name, help=command.summary)
    name = parser.parse_args(sys.argv[1:2]).command

    from knowsweep.engine.launch import start

    sys.argv = [f"knowsweep {name}", *sys.argv[2:]]
    start(commands[name])
