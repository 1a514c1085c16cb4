"""The distill task's subcommand."""

from knowsweep.command import Command

DISTILL = Command(
    "train a local student with a teacher that sees only keywords; add -m to sweep",
    "distill",
    example="-m student=ftc,sft training.epochs=5 out=runs/distill",
)
