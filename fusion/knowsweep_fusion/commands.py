"""The fusion task's subcommand."""

from knowsweep.task import Command

FUSE = Command("answer questions from text plus a knowledge graph; add -m for a grid or search", "fuse")
