"""Finds each subject's key, and the updates of `down` matrices that take it to its new value."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from knowsweep.errors import InputError
from knowsweep.io.words import Span
from knowsweep.models.backbone import Backbone, Weight
from knowsweep.models.batching import in_batches
from knowsweep.models.packing import Pack
from knowsweep_editing.data.cases import Request
from knowsweep_editing.data.encoding import Encoded
from knowsweep_editing.data.subjects import locate_subject
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.memit.steps import LayerStep
from knowsweep_editing.interventions import Branch, Stack, WeightUpdate, hooks_for
from knowsweep_editing.tracing.subjects import guess_subjects
from knowsweep_editing.training import SubjectPrompt, ValuePrompts, capture, inputs_to

# Attention parks on a row's first token, whose state is huge and much the same whatever the token. An edit
# there does not take, so a subject that ends there is edited at the next token, which has seen it.
FIRST_SITE = 1


def subject_spans(context: EditContext, requests: Sequence[Request]) -> list[Span]:
    given = [locate_subject(request.prompt, None, context.setup.text.instruction)[0] for request in requests]
    unknown = [request.prompt.text for request, span in zip(requests, given, strict=True) if not span]
    guessed = iter(guess_subjects(context.backbone, context.encoder, unknown))
    return [span or next(guessed) for span in given]


def value_prompts(
    context: EditContext, request: Request, span: Span, prefixes: Sequence[str], stop_token: bool
) -> ValuePrompts:
    text, (start, end) = request.prompt.text, span
    bare = context.encoder.encode(text)
    shift = bare.tokens_in(span)[-1] < FIRST_SITE < len(bare.prompt)
    prompts = []
    for before in ["", *(f"{prefix}. " for prefix in prefixes)]:
        example = context.encoder.encode(before + text, request.target, stop_token)
        if len(example.inputs) > context.backbone.max_positions:
            raise InputError("With its prefixes, a case is too long for the backbone. Set editor.prefixes=0.")
        prompts.append(
            SubjectPrompt(example, example.tokens_in((len(before) + start, len(before) + end))[-1] + shift)
        )
    essence = context.encoder.encode(f"{text[start:end]} is a")
    # Any one token as the continuation has the prompt's last position read.
    return ValuePrompts(
        prompts,
        SubjectPrompt(Encoded(essence.prompt, [0], []), essence.tokens_in((0, end - start))[-1] + shift),
    )


def solve(
    backbone: Backbone,
    steps: Sequence[LayerStep],
    cases: Sequence[ValuePrompts],
    values: Mapping[nn.Module, Tensor],
    key_shares: Sequence[float],
    directions_of: Callable[[Weight, Tensor], Tensor],
    together: bool,
) -> Stack:
    """From the lowest weight up, each takes its step towards its site's `values`, [cases, features].

    `directions_of` turns keys into the rows of A. Each case gets a slot, or, `together`, all share one.
    """
    heads = [[row.head for row in case.prompts] for case in cases]
    each, lowest = len(key_shares), steps[0].weight.layer

    def for_all(work: Callable[[Sequence[int]], Sequence[Tensor]]) -> list[Tensor]:
        size = backbone.token_bytes.forward
        return in_batches(work, range(len(cases)), lambda i: size * sum(map(len, heads[i])), backbone.budget)

    def inputs(batch: Sequence[int]) -> list[Tensor]:
        states = inputs_to(backbone, lowest, [row for case in batch for row in heads[case]])
        return [torch.cat(states[start : start + each]) for start in range(0, len(states), each)]

    def keys_and_outputs(step: LayerStep, so_far: Stack, batch: Sequence[int]) -> Sequence[Tensor]:
        pack = Pack([row for case in batch for row in heads[case]], backbone.device)
        updates = [WeightUpdate(so_far, 0 if together else case) for case in batch for _ in range(each)]
        with backbone.starting_at(lowest, torch.cat([hidden[case] for case in batch])):
            (seen, _), (_, outputs) = capture(
                backbone, pack, [step.weight.module, step.site], hooks_for(pack, updates)
            )
        at_subjects = seen[pack.ends - 1].double().unflatten(0, (-1, each))
        keys = at_subjects.new_tensor(key_shares) @ at_subjects
        return torch.cat([keys, outputs[pack.ends[::each] - 1].to(keys)], 1).unbind()

    hidden, slots, axis = for_all(inputs), 1 if together else len(cases), 0 if together else 1
    branches: list[Branch] = []
    for step in steps:
        weight = step.weight
        both = torch.stack(for_all(partial(keys_and_outputs, step, Stack(tuple(branches), slots))))
        keys, outputs = both.tensor_split([weight.inputs], 1)
        residuals = step.share * (values[step.site].to(weight.device) - outputs.float())
        directions = directions_of(weight, keys).float().contiguous()
        branches.append(Branch(weight, directions.unsqueeze(axis), residuals.unsqueeze(axis)))
    return Stack(branches, slots)
