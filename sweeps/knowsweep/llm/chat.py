"""What a chat model is asked, and what it gives back."""

from dataclasses import dataclass

from knowsweep.settings import Settings


class SharedPrompt(Settings):
    """This is the part that many requests share. Each adds its own query to the user's message."""

    system: str
    opening: str
    max_tokens: int
    stop: str  # a reply ends before this text
    structured: bool = False  # whether each query is to come with the layout of its reply

    def messages(self, query: str) -> list[dict[str, str]]:
        return [{"role": "system", "content": self.system}, {"role": "user", "content": self.opening + query}]


@dataclass(frozen=True)
class Reply:
    text: str
    complete: bool  # neither cut off at the limit, nor filtered, nor empty
