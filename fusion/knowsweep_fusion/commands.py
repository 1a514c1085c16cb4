"""The fusion task's subcommand."""

from knowsweep.command import Command

FUSE = Command(
    "answer questions from text plus a knowledge graph; add -m for a grid or search",
    "fuse",
    example="-m fusion=cma,text_only training.epochs=5 out=runs/fuse",
)
