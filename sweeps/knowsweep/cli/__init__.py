"""The `knowsweep` command. Each subcommand is imported only when it runs, so that help is quick."""

import argparse
import pkgutil
import sys
from collections.abc import Mapping
from importlib.metadata import entry_points, version
from pathlib import Path

from knowsweep.cli.completion import complete
from knowsweep.cli.help import command_help, listed_presets
from knowsweep.command import Command
from knowsweep.errors import InputError, alternatives, plain_errors

_BEFORE_A_COMMAND = {  # each is a function in `cli.submit`
    "submit": "send the command that follows to a Ray or Slurm cluster",
    "prefetch": "check the command that follows and download its models and data",
}
_ON_A_FOLDER = {  # each is a function in `cli.jobs`
    "status": "show a run's progress, its best trial so far and the time left",
    "logs": "print a submitted job's log",
    "cancel": "stop a submitted job",
    "fetch": "bring a submitted job's results here",
}


def all_commands() -> dict[str, Command]:
    """Find the commands that take Hydra overrides."""
    ask, doctor = "knowsweep.cli.ask:ask", "knowsweep.cluster.doctor:examine"
    return {entry.name: entry.load() for entry in entry_points(group="knowsweep.commands")} | {
        "ask": Command("put a question to a saved edit, fusion model or student", "ask", ask, "edit=FILE"),
        "run": Command("sweep a task of your own, named by --config-dir and --config-name", "sweep"),
        "doctor": Command("check the versions, GPUs and editing on each node", "doctor", doctor),
    }


@plain_errors()
def main() -> None:
    commands, arguments = all_commands(), sys.argv[1:]
    parser, names = parser_of(commands)
    first = "".join(arguments[:1])
    if first == "complete" and not {"-h", "--help"} & set(arguments[1:2]):
        complete(commands, list(names))
        return
    if first and not first.startswith("-") and first not in names:
        raise InputError(f"There is no command {first}. {alternatives(first, names)}")
    # Hydra reads what follows a command's name.
    ours = 1 if first in commands else 2 if first in _BEFORE_A_COMMAND else len(arguments)
    options, rest = vars(parser.parse_args(arguments[:ours] or ["--help"])), arguments[ours:]
    if (name := options.get("inner", first)) not in commands:
        pkgutil.resolve_name(options.pop("function"))(**options)
    elif {"-h", "--help"} & set(rest):
        print(command_help(name, commands[name]))
    else:
        submitted, handler = first != name, None if commands[name].action else "knowsweep.cli.sweep:run"
        if "--dry-run" in rest:
            if not handler and first != "submit":
                raise InputError(f"`knowsweep {name}` runs no sweep, so it has no --dry-run.")
            handler = (
                "knowsweep.cli.submit:rehearse" if first == "submit" else "knowsweep.cli.dry_run:dry_run"
            )
            rest = [each for each in rest if each != "--dry-run"]
        elif submitted:
            handler = f"knowsweep.cli.submit:{first}"
        pkgutil.resolve_name("knowsweep.config.launch:launch")(name, commands[name], rest, handler, submitted)


def parser_of(
    commands: Mapping[str, Command],
) -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser(
        "knowsweep",
        description="Sweeps for putting knowledge into language models.",
        epilog=listed_presets(commands["edit"], "presets of edit") + "\n\nFor more: knowsweep COMMAND --help",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    is_asked = any(each.startswith("--v") for each in sys.argv)  # reading the version would slow help down
    parser.add_argument("--version", action="version", version=version("knowsweep") if is_asked else "")
    subparsers = parser.add_subparsers(required=True, metavar="command")

    def add(name: str, summary: str, module: str = "") -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(function=f"knowsweep.{module}:{name}")
        return subparser

    for name, command in commands.items():
        add(name, command.summary)
    report = add("report", "write a run's report again, or compare several runs", "runs.report")
    report.add_argument("runs", nargs="+", type=_path, help="run folders, finished or not")
    report.add_argument("--out", type=_path, help="the page; by default the run's own, or comparison.html")
    cache = add("cache", "list or clean the artefact cache", "cli.cache")
    cache.add_argument("action", nargs="?", choices=["list", "clean"], default="list")
    cache.add_argument("kinds", nargs="*", help="only these; clean spares paid replies unless they are named")
    cache.add_argument("--older-than", type=float, default=0, metavar="DAYS", help="only such items")
    add("complete", 'complete commands in bash, after: eval "$(knowsweep complete)"')
    for name, summary in _BEFORE_A_COMMAND.items():
        add(name, summary).add_argument("inner", choices=commands)
    for name, summary in _ON_A_FOLDER.items():
        add(name, summary, "cli.jobs").add_argument("folder", metavar="out", type=_path)
    return parser, dict(subparsers.choices)


def _path(text: str) -> Path:
    return Path(text).expanduser().resolve()
