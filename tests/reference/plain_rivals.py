"""FT-M, ROME, MEMIT, AlphaEdit and PMET done the obvious way: the stock model, edited in place."""

from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch.nn.functional import cross_entropy
from transformers.pytorch_utils import Conv1D


def matrix(module):
    """[outputs, inputs], in the module's own memory."""
    return module.weight.T if isinstance(module, Conv1D) else module.weight


@contextmanager
def changed(modules):
    """Yields a function that gives each matrix's change so far. The weights are put back afterwards."""
    before = [matrix(module).detach().clone() for module in modules]
    try:
        yield lambda: [matrix(module).detach() - old for module, old in zip(modules, before, strict=True)]
    finally:
        for module, old in zip(modules, before, strict=True):
            module.weight.requires_grad_(False)
            matrix(module).copy_(old)


def target_loss(plain, prompt, target):
    prompt_ids, target_ids = plain.tokens(prompt, target)
    target_ids = [*target_ids, plain.tokenizer.eos_token_id]
    logits = plain.model(plain.tensor(prompt_ids + target_ids), use_cache=False).logits[0]
    return cross_entropy(logits[len(prompt_ids) - 1 : -1], plain.tensor(target_ids)[0])


def fine_tune(plain, modules, prompt, target, settings):
    weights = [module.weight.requires_grad_() for module in modules]
    originals = [weight.detach().clone() for weight in weights]
    optimiser, losses = torch.optim.Adam(weights, lr=settings.lr), []
    for _ in range(settings.steps):
        optimiser.zero_grad()
        loss = target_loss(plain, prompt, target)
        if settings.objective == "last_token":
            asked, wanted = plain.tokens(prompt, target)
            last = plain.model(plain.tensor(asked), use_cache=False).logits[0, -1].log_softmax(-1)
            loss = -last[[*wanted, plain.tokenizer.eos_token_id]].mean()
        losses.append(loss.item())
        if loss < settings.stop_loss:
            break
        distance = sum(((weight - old) ** 2).sum() for weight, old in zip(weights, originals, strict=True))
        (loss + settings.weight_decay / 2 * distance).backward()
        optimiser.step()
        for weight, old in zip(weights, originals, strict=True) if settings.bound else ():
            weight.data.clamp_(old - settings.bound, old + settings.bound)
    return losses


def subject_end(plain, text, subject):
    return len(plain.tokenizer(text[: text.rindex(subject) + len(subject)]).input_ids) - 1


@torch.no_grad()
def input_and_output(plain, module, ids):
    seen = []
    with module.register_forward_hook(lambda _, args, output: seen.extend([args[0][0], output[0]])):
        plain.model(plain.tensor(ids), use_cache=False)
    return seen


def second_moment(plain, module, rows):
    keys = torch.cat([input_and_output(plain, module, row)[0] for row in rows]).double()
    return keys.T @ keys / len(keys)


def at_subject(plain, module, text, subject):
    seen = input_and_output(plain, module, plain.tokenizer(text).input_ids)
    return [each[subject_end(plain, text, subject)] for each in seen]


def find_value(plain, site, texts, subject, target, settings):
    unedited = at_subject(plain, site, texts[0], subject)[1]
    delta = torch.zeros_like(unedited, requires_grad=True)

    def with_delta(text):
        def add(_, __, output):
            output = output.clone()
            output[0, subject_end(plain, text, subject)] += delta
            return output

        return site.register_forward_hook(add)

    def next_token(text):
        return (
            plain.model(plain.tensor(plain.tokenizer(text).input_ids), use_cache=False)
            .logits[0, -1]
            .log_softmax(-1)
        )

    essence = f"{subject} is a"
    before, optimiser, losses = next_token(essence), torch.optim.Adam([delta], lr=settings.lr), []
    for _ in range(settings.steps):
        optimiser.zero_grad()
        loss = settings.weight_decay * delta.norm() / unedited.norm() ** 2
        for text in texts:
            with with_delta(text):
                loss = loss + target_loss(plain, text, target) / len(texts)
        with with_delta(essence):
            after = next_token(essence)
        loss = loss + settings.kl_weight * (after.exp() * (after - before)).sum()
        losses.append(loss.item())
        if loss < settings.stop_loss:
            break
        loss.backward()
        optimiser.step()
        delta.data *= min(1, settings.max_norm * unedited.norm() / delta.data.norm())
    return unedited + delta.detach(), losses


def rome(plain, module, moment, texts, subject, target, settings):
    value, losses = find_value(plain, module, texts, subject, target, settings)
    key = torch.stack([at_subject(plain, module, text, subject)[0] for text in texts]).double().mean(0)
    delta, direction = value - at_subject(plain, module, texts[0], subject)[1], moment.inverse() @ key
    matrix(module).add_(torch.outer(delta.double(), direction / (key @ direction)).float())
    return losses


def memit(plain, modules, moments, block, edits, settings, earlier_keys=None):
    """`edits` are (texts, subject, target), made at once. With `earlier_keys`, by module, it is AlphaEdit."""
    values, losses = zip(*(find_value(plain, block, *edit, settings) for edit in edits), strict=True)
    for done, (module, moment) in enumerate(zip(modules, moments, strict=True)):
        keys, residuals = [], []
        for (texts, subject, _), value in zip(edits, values, strict=True):
            bare, *prefixed = (at_subject(plain, module, text, subject)[0].double() for text in texts)
            keys.append((bare + torch.stack(prefixed).mean(0)) / 2)
            residuals.append(value - at_subject(plain, block, texts[0], subject)[1])
        k, r = torch.stack(keys, 1), torch.stack(residuals, 1).double() / (len(modules) - done)
        if earlier_keys is None:
            change = r @ k.T @ (settings.covariance_weight * moment + k @ k.T).inverse()
        else:
            u, singular, _ = torch.linalg.svd(moment)
            p = u[:, singular < settings.null_threshold] @ u[:, singular < settings.null_threshold].T
            assert 0 < p.trace() < len(p) - 0.5
            earlier_keys[module] = earlier_keys.get(module, 0) + k @ k.T
            change = r @ k.T @ p @ (earlier_keys[module] @ p + settings.ridge * torch.eye(len(p))).inverse()
        matrix(module).add_(change.float())
    return losses[0]


def pmet(plain, modules, moments, attention, texts, subject, target, settings):
    sites, essence = (attention, modules[-1]), f"{subject} is a"

    @contextmanager
    def with_deltas(text, seen):
        def add(delta, _, __, output):
            first, *rest = output if isinstance(output, tuple) else [output]
            changed = first.clone()
            changed[0, subject_end(plain, text, subject)] += delta
            if seen is not None:
                seen.append(changed[0, subject_end(plain, text, subject)].detach())
            return (changed, *rest) if isinstance(output, tuple) else changed

        with ExitStack() as hooks:
            for site, delta in zip(sites, deltas, strict=True):
                hooks.enter_context(site.register_forward_hook(partial(add, delta)))
            yield

    def logits(text, continuation=(), seen=None):
        with with_deltas(text, seen):
            ids = [*plain.tokenizer(text).input_ids, *continuation]
            return plain.model(plain.tensor(ids), use_cache=False).logits[0, -1 - len(continuation) :]

    deltas = [torch.zeros(len(matrix(modules[0])), requires_grad=True) for _ in sites]
    logits(texts[0], seen=(unedited := []))
    wanted = plain.tokens(texts[0], target)[1] + [plain.tokenizer.eos_token_id] * settings.stop_token
    before, losses = logits(essence)[0].log_softmax(-1).detach(), []
    optimiser = torch.optim.Adam(deltas, lr=settings.lr)
    for _ in range(settings.steps):
        optimiser.zero_grad()
        found = [logits(text, wanted[:-1]) for text in texts]
        nll = sum(cross_entropy(each, torch.tensor(wanted)) for each in found) / len(texts)
        is_predicted = all(each.argmax(-1).tolist() == wanted for each in found)
        after = logits(essence)[0].log_softmax(-1)
        kl = (after.exp() * (after - before)).sum()
        decay = sum(delta.norm() / old.norm() ** 2 for delta, old in zip(deltas, unedited, strict=True))
        loss = (0.1 if is_predicted else 1) * nll + settings.kl_weight * kl + settings.weight_decay * decay
        losses.append(loss.item())
        if loss < settings.stop_loss or (is_predicted and kl <= settings.stop_kl):
            break
        loss.backward()
        optimiser.step()
        for delta, old in zip(deltas, unedited, strict=True):
            delta.data *= min(1, settings.max_norm * old.norm() / delta.data.norm())
    logits(texts[0], seen=(optimised := []))
    for done, (module, moment) in enumerate(zip(modules, moments, strict=True)):
        bare, *prefixed = (at_subject(plain, module, text, subject)[0].double() for text in texts)
        k = (bare + torch.stack(prefixed or [bare]).mean(0)) / 2
        r = (optimised[1] - at_subject(plain, modules[-1], texts[0], subject)[1]) / (
            len(modules) - done
        ) ** 0.5
        inverse = (settings.covariance_weight * moment + torch.outer(k, k)).inverse()
        matrix(module).add_((torch.outer(r.double(), k) @ inverse).float())
    return losses
