"""The fusion task's subcommand."""

from knowsweep.command import Command

FUSE = Command(
    "answer questions from text plus a knowledge graph; add -m for a grid or search",
    "fuse",
    example="-m fusion=paths,paths_text_only out=runs/fuse",
)
