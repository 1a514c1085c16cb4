"""What an edit is asked to do, and the probes that test it."""

from operator import not_

from pydantic import Field

from knowsweep.io.files import digest
from knowsweep.settings import Settings

_AS_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")


class Prompt(Settings):
    text: str
    subject: str | None = None


class Request(Settings):
    """A request is all that an editor may see of a case."""

    prompt: Prompt
    target: str

    @property
    def id(self) -> str:
        """Depends on nothing but the prompt and the target. Digits might be read as a number."""
        return digest(self.prompt.text, self.target)[:10].translate(_AS_LETTERS)


class Probe(Settings):
    """A prompt with its right answer, the `continuation`. It counts towards one metric."""

    metric: str  # efficacy, generality, portability, locality_<kind> or use_<kind>
    prompt: Prompt
    continuation: str
    # These are dumped only where given, so that a case without them keeps its digest.
    aliases: tuple[str, ...] = Field(default=(), exclude_if=not_)  # right too, if generated
    rival: str = Field(default="", exclude_if=not_)  # the answer that should be less likely
    rewords: bool = Field(default=False, exclude_if=not_)  # the probe before it; either may pass

    @property
    def must_stay(self) -> bool:
        """Whether the right answer is whatever the unedited model says."""
        return self.metric.startswith(("locality", "use_other_relation"))


class Case(Settings):
    id: str  # file and row: prompts repeat in the public data
    request: Request
    probes: tuple[Probe, ...]  # forced and generated; the first is the request itself
    use: tuple[Probe, ...] = Field(default=(), exclude_if=not_)  # generated only

    @classmethod
    def of(cls, request: Request) -> Case:
        """Makes a case whose only probe is the request itself."""
        probe = Probe(metric="efficacy", prompt=request.prompt, continuation=request.target)
        return cls(id=request.id, request=request, probes=(probe,))

    @property
    def row(self) -> int:
        return int(self.id.rpartition(":")[2])

    @property
    def requests(self) -> list[Request]:
        """A case holds one edit for each efficacy probe, and most hold one."""
        others = (each for each in self.probes[1:] if each.metric == "efficacy")
        return [self.request, *(Request(prompt=each.prompt, target=each.continuation) for each in others)]

    @property
    def all_probes(self) -> tuple[Probe, ...]:
        return self.probes + self.use
