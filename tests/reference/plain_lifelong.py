"""LocFT-BF, UltraEdit, WISE and AnyEdit done the obvious way: the stock model, edited in place."""

from contextlib import ExitStack
from functools import partial
from itertools import batched

import torch
from torch.nn.functional import cross_entropy

from tests.reference.plain_rivals import input_and_output, matrix, target_loss


def locft(plain, module, edits, settings, generator):
    optimiser, edits = torch.optim.Adam([module.weight.requires_grad_()], lr=settings.lr), list(edits)
    for epoch in range(settings.steps):
        generator.shuffle(edits)
        total = 0
        for batch in batched(edits, settings.batch, strict=False):
            optimiser.zero_grad()
            loss = sum(target_loss(plain, *edit) for edit in batch) / len(batch)
            total += loss.item() * len(batch)
            if loss >= settings.stop_loss:
                loss.backward()
                optimiser.step()
        if total / len(edits) < settings.stop_loss:
            return epoch
    return None


def _watch(seen, start, module, args, output):
    seen.append((module, start, args[0], output.requires_grad_()))


def ultraedit(plain, modules, turn, settings, history):
    """`history` holds every row so far, by shape."""
    rows = {module: [] for module in modules}
    for batch in batched(turn, 10, strict=False):
        seen, losses = [], []
        for prompt, target in batch:
            asked, wanted = plain.tokens(prompt, target)
            with ExitStack() as hooks:
                for module in modules:
                    hooks.enter_context(module.register_forward_hook(partial(_watch, seen, len(asked) - 1)))
                logits = plain.model(plain.tensor(asked + wanted[:-1]), use_cache=False).logits[0]
            losses.append(cross_entropy(logits[len(asked) - 1 :], torch.tensor(wanted), reduction="none"))
        gradients = torch.autograd.grad(torch.cat(losses).mean(), [each[-1] for each in seen])
        for (module, start, source, _), gradient in zip(seen, gradients, strict=True):
            rows[module].append(torch.cat([source, gradient], -1)[0, start:].detach().double())
    for module in modules:
        history.setdefault(matrix(module).shape, []).extend(rows[module])
    for module in modules:
        own, every = torch.cat(rows[module]), torch.cat(history[matrix(module).shape])
        standard, width = (own - every.mean(0)) / (every.std(0) + 2**-23), matrix(module).shape[1]
        v = -settings.lr * (standard[:, :width] ** 2).sum(1, keepdim=True) * standard[:, width:]
        h = own[:, :width]
        matrix(module).add_(((h.T @ h + torch.eye(width)).inverse() @ h.T @ v).T.float())


def activation(plain, module, change, text):
    keys = input_and_output(plain, module, plain.tokenizer(text).input_ids)[0]
    return (keys @ change.T).norm(dim=-1).mean()


def wise(plain, module, original, mask, texts, target, unrelated, settings):
    """Trains the module's own matrix as the side memory, and returns the edit's activation."""
    optimiser = torch.optim.SGD([module.weight.requires_grad_()], lr=settings.lr)

    def activations():
        return [activation(plain, module, matrix(module) - original, text) for text in (*texts, unrelated)]

    for _ in range(settings.steps):
        optimiser.zero_grad()
        loss = sum(target_loss(plain, text, target) for text in texts) / len(texts)
        *edited, outside = activations()
        for margins in (
            [outside - settings.most_unrelated],
            [settings.least_edited - each for each in edited],
            [settings.least_gap - each + outside for each in edited],
        ):
            if missed := [each for each in margins if each > 0]:
                loss = loss + sum(missed) / len(missed)
        loss.backward()
        module.weight.grad *= mask.T if matrix(module) is module.weight else mask
        optimiser.step()
        matrix(module).data.clamp_(original - settings.bound, original + settings.bound)
    module.weight.requires_grad_(False)
    return sum(activations()[:-1]) / len(texts)


def ties(changes, density):
    cuts = [
        each.abs().flatten().sort(descending=True).values[int(density * each.numel()) - 1] for each in changes
    ]
    trimmed = torch.stack([each * (each.abs() >= cut) for each, cut in zip(changes, cuts, strict=True)])
    agrees = trimmed * torch.where(trimmed.sum(0) >= 0, 1, -1) > 0
    return (trimmed * agrees).sum(0) / agrees.sum(0).clamp(min=1)


def anyedit(plain, modules, moments, block, edits, settings):
    texts = []
    for prompt, target in edits:
        asked, wanted = plain.tokens(prompt, target)
        ids, deltas = [*asked, *wanted, plain.tokenizer.eos_token_id], {}
        unedited = input_and_output(plain, block, ids)[1]

        def add(_, __, output, deltas=deltas):
            output = output.clone()
            for position, delta in deltas.items():
                output[0, position] += delta
            return output

        for at in range(len(asked) - 1, len(ids) - 1, settings.chunk_tokens):
            deltas[at] = delta = torch.zeros_like(unedited[at], requires_grad=True)
            optimiser, chunk = (
                torch.optim.Adam([delta], lr=settings.lr),
                ids[at + 1 :][: settings.chunk_tokens],
            )
            for _ in range(settings.steps):
                optimiser.zero_grad()
                with block.register_forward_hook(add):
                    logits = plain.model(plain.tensor(ids), use_cache=False).logits[0, at : at + len(chunk)]
                decay = settings.weight_decay * delta.norm() / unedited[at].norm() ** 2
                if (loss := cross_entropy(logits, torch.tensor(chunk)) + decay) < settings.stop_loss:
                    break
                loss.backward()
                optimiser.step()
                delta.data *= min(1, settings.max_norm * unedited[at].norm() / delta.data.norm())
        texts.append(
            (ids[:-1], list(deltas), torch.stack([unedited[at] + deltas[at].detach() for at in deltas]))
        )
    for done, (module, moment) in enumerate(zip(modules, moments, strict=True)):
        every = [input_and_output(plain, module, ids)[0].double() for ids, _, _ in texts]
        k = torch.cat([keys[at] for keys, (_, at, _) in zip(every, texts, strict=True)]).T
        r = torch.cat([values - input_and_output(plain, block, ids)[1][at] for ids, at, values in texts]).T
        spread = settings.covariance_weight * moment + sum(keys.T @ keys for keys in every)
        matrix(module).add_((r.double() / (len(modules) - done) @ k.T @ spread.inverse()).float())
