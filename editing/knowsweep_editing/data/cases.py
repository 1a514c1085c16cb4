"""What an edit is asked to do, and the probes that test it."""

from knowsweep.settings import Settings


class Prompt(Settings):
    """An input text, with its subject where the data names one."""

    text: str
    subject: str | None = None


class Request(Settings):
    """All that an editor may see of a case."""

    prompt: Prompt
    target: str


class Probe(Settings):
    """A prompt and its forced continuation."""

    metric: str  # efficacy, generality, portability or locality_<kind>
    prompt: Prompt
    continuation: str


class Case(Settings):
    id: str  # file and row: prompts repeat in the public data
    request: Request
    probes: tuple[Probe, ...]  # the first is the request itself

    @property
    def row(self) -> int:
        return int(self.id.rpartition(":")[2])
