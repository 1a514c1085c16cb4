"""Editing and scoring done the obvious way: stock PEFT, one edit and one prompt at a time."""

import re
from contextlib import contextmanager

import numpy as np
import torch
from nltk import FreqDist, ngrams
from nltk.tokenize import TreebankWordTokenizer
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache
from transformers.pytorch_utils import Conv1D

FLUENCY_TOKENS, ANSWER_SLACK_TOKENS = 100, 16


class PlainModel:
    def __init__(self, folder, dtype=torch.float32, device="cpu"):
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.model = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, device_map=device).eval()
        self.model.requires_grad_(False)

    def tokens(self, prompt, continuation, limit=200):
        prompt_ids = self.tokenizer(prompt).input_ids
        return prompt_ids, self.tokenizer(f"{prompt} {continuation}").input_ids[len(prompt_ids) :][:limit]

    def tensor(self, ids):
        return torch.tensor([ids], device=self.model.device)

    @contextmanager
    def lora(self, ranks, alphas, initial_a=None):
        """`ranks`, `alphas` and `initial_a` are by module path. Yields PEFT's layers, by path."""
        config = LoraConfig(
            target_modules=list(ranks),
            rank_pattern={
                re.escape(path): rank for path, rank in ranks.items() if rank != max(ranks.values())
            },
            alpha_pattern={
                re.escape(path): alpha for path, alpha in alphas.items() if alpha != max(alphas.values())
            },
            r=max(ranks.values()),
            lora_alpha=max(alphas.values()),
            fan_in_fan_out=isinstance(self.model.get_submodule(next(iter(ranks))), Conv1D),
        )
        wrapped = get_peft_model(self.model, config)
        layers = {path: self.model.get_submodule(path) for path in ranks}
        for path, a in (initial_a or {}).items():
            layers[path].lora_A["default"].weight.data.copy_(a)
        try:
            yield layers
        finally:
            wrapped.unload()

    def train(self, prompt, target, lr, steps, stop_token):
        prompt_ids, target_ids = self.tokens(prompt, target)
        target_ids += [self.tokenizer.eos_token_id] * stop_token
        ids, labels = self.tensor(prompt_ids + target_ids), self.tensor([-100] * len(prompt_ids) + target_ids)
        optimiser = torch.optim.Adam([p for p in self.model.parameters() if p.requires_grad], lr=lr)
        losses = []
        for _ in range(steps):
            optimiser.zero_grad()
            loss = self.model(input_ids=ids, labels=labels, use_cache=False).loss
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        return losses

    @torch.no_grad()
    def predict(self, prompt, continuation):
        prompt_ids, target_ids = self.tokens(prompt, continuation)
        logits = self.model(self.tensor(prompt_ids + target_ids), use_cache=False).logits[0]
        return logits[len(prompt_ids) - 1 : -1].argmax(-1).tolist()

    def accuracy(self, prompt, continuation):
        pairs = list(
            zip(self.tokens(prompt, continuation)[1], self.predict(prompt, continuation), strict=True)
        )
        return 100 * sum(wanted == found for wanted, found in pairs) / len(pairs)

    def answer(self, prompt, target):
        prompt_ids, target_ids = self.tokens(prompt, target)
        ids, stop = self.tensor(prompt_ids), self.tokenizer.eos_token_id
        output = self.model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            do_sample=False,
            max_new_tokens=len(target_ids) + ANSWER_SLACK_TOKENS,
            eos_token_id=stop,
            pad_token_id=stop,
        )
        text = self.tokenizer.decode(output[0, len(prompt_ids) :], skip_special_tokens=True)
        return text.lstrip().split("\n")[0].strip()

    @torch.no_grad()
    def fluency(self, prompt, draws):
        ids = self.tokenizer(prompt).input_ids
        unseen, cache = list(ids), DynamicCache(config=self.model.config)
        for draw in draws[: max(0, FLUENCY_TOKENS - len(ids))]:
            output = self.model(self.tensor(unseen), cache=cache, use_cache=True, logits_to_keep=1)
            top, tokens = output.logits[0, -1].float().topk(5)
            choice = min(4, int(np.searchsorted(top.softmax(-1).cumsum(-1).cpu().numpy(), draw)))
            unseen = [tokens[choice].item()]
            ids += unseen
        words = TreebankWordTokenizer().tokenize(self.tokenizer.decode(ids, skip_special_tokens=True))
        entropies = []
        for n in (2, 3):
            counts = np.array(list(FreqDist(ngrams(words, n)).values()))
            shares = counts / max(1, counts.sum())
            entropies.append(-(shares * np.log2(shares)).sum())
        return 100 * (entropies[0] + 2 * entropies[1]) / 3


def edit_and_score(plain, case, ranks, alphas_for, settings, draws, initial_a=None, frozen_rows=None):
    """`alphas_for(prompt)` gives α by module path. `frozen_rows` marks rows of B that must stay zero."""
    request = case.request

    def set_alphas(layers, prompt):
        for path, alpha in alphas_for(prompt).items():
            layers[path].scaling["default"] = alpha / ranks[path]

    unedited = [plain.predict(probe.prompt.text, probe.continuation) for probe in case.probes]
    result = {"before_fluency": plain.fluency(request.prompt.text, draws)}
    with plain.lora(ranks, alphas_for(request.prompt), initial_a) as layers:
        for path, rows in (frozen_rows or {}).items():
            layers[path].lora_B["default"].weight.register_hook(lambda grad, rows=rows: grad * ~rows[:, None])
        result["losses"] = plain.train(
            request.prompt.text, request.target, settings.lr, settings.steps, settings.stop_token
        )
        result["factors"] = {
            path: (layer.lora_A["default"].weight.detach(), layer.lora_B["default"].weight.detach())
            for path, layer in layers.items()
        }
        scores = {"fluency": plain.fluency(request.prompt.text, draws)}
        if settings.generation:
            result["answer"] = plain.answer(request.prompt.text, request.target)
        for probe, before in zip(case.probes, unedited, strict=True):
            set_alphas(layers, probe.prompt)
            truth = plain.tokens(probe.prompt.text, probe.continuation)[1]
            wanted = before if probe.metric.startswith("locality") else truth
            after = plain.predict(probe.prompt.text, probe.continuation)
            scores[probe.metric] = 100 * np.mean(np.equal(after, wanted))
    return result | {"scores": scores}
