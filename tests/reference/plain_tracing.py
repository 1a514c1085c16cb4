"""Causal tracing done the obvious way: one whole forward pass for each site."""

from contextlib import ExitStack

import numpy as np
import torch


class PlainTracer:
    """Row 0 of each pass is the clean run, and the other rows take the noise."""

    def __init__(self, model, architecture, ids, subject, noise, answer=None):
        self.model, self.subject, self.noise = model, subject, noise
        self.ids = torch.tensor([ids] * (1 + len(noise)), device=model.device)
        blocks = model.get_submodule(architecture.blocks)
        self.layers = len(blocks)
        self.modules = {
            "hidden": list(blocks),
            "attention": [block.get_submodule(architecture.attention) for block in blocks],
            "mlp": [block.get_submodule(architecture.mlp) for block in blocks],
        }
        self.corrupted = {}
        logits = self._run({module: self._record for modules in self.modules.values() for module in modules})
        self.answer = logits[0].argmax() if answer is None else answer

    def site(self, part, token, layer, isolation="window", window=10):
        def restore(module, output):
            output[1:, token] = output[0, token]

        def freeze(module, output):
            output[1:, token] = self.corrupted[module][1:, token]

        if part == "hidden" or isolation == "sever":
            changes = {self.modules["hidden"][layer]: restore}
            if part != "hidden":
                changes |= dict.fromkeys(self.modules["mlp" if part == "attention" else "attention"], freeze)
        else:
            layers = range(max(0, layer - window // 2), layer + (window + 1) // 2)
            changes = dict.fromkeys(self.modules[part][layers.start : layers.stop], restore)
        return self._run(changes)[1:].float().softmax(-1)[:, self.answer].mean().item()

    def map(self, part, **method):
        tokens, layers = range(self.ids.shape[1]), range(self.layers)
        return np.array([[self.site(part, token, layer, **method) for layer in layers] for token in tokens])

    def _record(self, module, output):
        self.corrupted[module] = output.clone()

    @torch.no_grad()
    def _run(self, changes):
        def corrupt(module, output):
            output[1:, self.subject.start : self.subject.stop] += self.noise.to(output)

        with ExitStack() as hooks:
            for module, change in (changes | {self.model.get_input_embeddings(): corrupt}).items():

                def hook(module, args, output, change=change):
                    change(module, output[0] if isinstance(output, tuple) else output)

                hooks.enter_context(module.register_forward_hook(hook))
            return self.model(self.ids, use_cache=False).logits[:, -1]
