"""The texts in which a request's subject is seen while its key and value are found."""

from collections.abc import Sequence
from dataclasses import dataclass

from knowsweep.errors import InputError
from knowsweep.io.words import Span
from knowsweep_editing.data.cases import Request
from knowsweep_editing.data.encoding import Encoded
from knowsweep_editing.data.subjects import locate_subject
from knowsweep_editing.editors.context import Workbench
from knowsweep_editing.tracing.guess import guess_subjects

# Attention parks on a row's first token, whose state is huge and much the same whatever the token. An edit
# there does not take, so a subject that ends there is edited at the next token, which has seen it.
FIRST_SITE = 1


@dataclass(frozen=True)
class Context:
    example: Encoded
    subject: int  # the position of its last token

    @property
    def head(self) -> list[int]:
        return self.example.prompt[: self.subject + 1]

    @property
    def tail(self) -> Encoded:
        """What a change at the subject can reach."""
        return Encoded(self.example.prompt[self.subject :], self.example.continuation, [])


@dataclass(frozen=True)
class Contexts:
    prompts: list[Context]  # the bare prompt, then the prefixed ones
    essence: Context  # "<subject> is a", whose next token should stay as it was

    @property
    def all(self) -> list[Context]:
        return [*self.prompts, self.essence]


def subject_spans(bench: Workbench, requests: Sequence[Request]) -> list[Span]:
    given = [locate_subject(request.prompt, None, bench.setup.text.instruction)[0] for request in requests]
    unknown = [request.prompt.text for request, span in zip(requests, given, strict=True) if not span]
    guessed = iter(guess_subjects(bench.backbone, bench.encoder, unknown))
    return [span or next(guessed) for span in given]


def contexts_of(
    bench: Workbench, request: Request, span: Span, prefixes: Sequence[str], stop_token: bool
) -> Contexts:
    text, (start, end) = request.prompt.text, span
    bare = bench.encoder.encode(text)
    shift = bare.tokens_in(span)[-1] < FIRST_SITE < len(bare.prompt)
    prompts = []
    for before in ["", *(f"{prefix}. " for prefix in prefixes)]:
        example = bench.encoder.encode(before + text, request.target, stop_token)
        if len(example.inputs) > bench.backbone.max_positions:
            raise InputError("With its prefixes, a case is too long for the backbone. Set editor.prefixes=0.")
        prompts.append(
            Context(example, example.tokens_in((len(before) + start, len(before) + end))[-1] + shift)
        )
    essence = bench.encoder.encode(f"{text[start:end]} is a")
    # Any one token as the continuation has the prompt's last position read.
    return Contexts(
        prompts, Context(Encoded(essence.prompt, [0], []), essence.tokens_in((0, end - start))[-1] + shift)
    )
