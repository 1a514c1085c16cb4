"""A multiple-choice question."""

from dataclasses import dataclass
from string import ascii_lowercase

LETTERS = ascii_lowercase  # and so at most 26 options


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    options: tuple[str, ...]  # texts may repeat, so an option is known by its place
    answer: int | None = None
    needs_image: bool = False
    # Only for building editing benchmarks.
    explanation: str = ""
    subject: str = ""
    topic: str = ""

    @property
    def content(self) -> list[str]:
        """List the question and its options, which is all that a model may see."""
        return [self.text, *self.options]
