"""What an edit is asked to do, and the probes that test it."""

from knowsweep.settings import Settings


class Prompt(Settings):
    text: str
    subject: str | None = None


class Request(Settings):
    """A request is all that an editor may see of a case."""

    prompt: Prompt
    target: str


class Probe(Settings):
    """A probe scores the teacher-forced `continuation` of a prompt, and counts towards one metric."""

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
