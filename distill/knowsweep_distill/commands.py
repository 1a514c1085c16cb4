"""The distill task's subcommand."""

from knowsweep.command import QUESTIONS, STUDENTS, Command

DISTILL = Command(
    "train a local student with a teacher that sees only keywords; add -m to sweep",
    "distill",
    example="-m student=ftc,sft training.epochs=5 out=runs/distill",
    offers={
        "backbone": STUDENTS,
        "dataset": QUESTIONS,
        "search": "questions",
        "experiment": "(?!editing_|fusion_)",
    },
)
