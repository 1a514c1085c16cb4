"""The distill task's subcommand."""

from knowsweep.task import Command

DISTILL = Command("train a local student with a teacher that sees only keywords; add -m to sweep", "distill")
