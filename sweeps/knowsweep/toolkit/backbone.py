"""A frozen stock decoder, placed by Accelerate and run on packed rows."""

import ctypes
import gc
import platform
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, cast, get_args

import psutil
import torch
import transformers
from accelerate import PartialState
from torch import Tensor, nn
from transformers import AttentionInterface, AutoModelForCausalLM, AutoTokenizer
from transformers.pytorch_utils import Conv1D

from knowsweep.errors import InputError
from knowsweep.toolkit.checkpoints import Checkpoint, Role, cpu_batch_bytes
from knowsweep.toolkit.packing import KeyValues, Pack, packed_attention

Part = Literal["attention", "mlp", "hidden"]
# Takes a module's input and output, each [tokens, features], and returns the output to use.
Hook = Callable[[Tensor, Tensor], Tensor]

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_GPU_SHARE_FOR_BATCHES = 0.8

AttentionInterface.register("knowsweep_packed", packed_attention)


@dataclass(frozen=True, eq=False)
class Weight:
    """One editable matrix. `columns` marks the chosen outputs of a fused module, unless all are chosen."""

    path: str
    layer: int
    part: Part
    module: nn.Module
    inputs: int
    outputs: int
    device: torch.device
    columns: Tensor | None


class Backbone:
    def __init__(self, checkpoint: Checkpoint) -> None:
        settings = checkpoint.settings
        transformers.logging.disable_progress_bar()
        device = PartialState().device
        if device.type == "cpu":
            _keep_freed_memory()
        self.checkpoint = checkpoint
        self.architecture = checkpoint.architecture
        self.dtype = DTYPES[settings.dtype]
        self.tokenizer: Any = AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=False)
        self.model: Any = _load_frozen(checkpoint, device)
        self.embeddings = cast(nn.Embedding, self.model.get_input_embeddings())
        self.device = self.embeddings.weight.device
        self.blocks: Any = self._find(self.model, self.architecture.blocks)
        self.layers = checkpoint.layers
        self.max_positions: int = self.model.config.max_position_embeddings
        self._stock_attention = self.model.config._attn_implementation
        self._switch_to_packed_attention()
        self.token_bytes = self._measure_token_bytes()
        self.batch_bytes = int(settings.batch_gb * 1e9) if settings.batch_gb else self._spare_bytes()

    def part(self, layer: int, part: Part) -> nn.Module:
        """The module whose output is that part of the layer."""
        path = "" if part == "hidden" else getattr(self.architecture, part)
        return self._find(self.blocks[layer], path)

    def weights(self, roles: Collection[Role], layers: Iterable[int]) -> list[Weight]:
        roles_at: dict[str, list[Role]] = {}
        for role, path in self.architecture.weights.items():
            roles_at.setdefault(path, []).append(role)
        return [
            self._weight(layer, path, [role in roles for role in fused], fused[0])
            for layer in layers
            for path, fused in roles_at.items()
            if any(role in roles for role in fused)
        ]

    def logits(self, pack: Pack, read: Tensor, hooks: Iterable[tuple[nn.Module, Hook]] = ()) -> Tensor:
        """fp32 logits, [len(read), vocabulary], at the packed tokens `read`. Hooks last for this pass."""
        with ExitStack() as stack:
            for module, hook in hooks:
                stack.enter_context(module.register_forward_hook(_as_torch_hook(hook), with_kwargs=True))
            output = self.model(
                input_ids=pack.ids[None],
                position_ids=pack.positions[None],
                logits_to_keep=read,
                use_cache=False,
                pack=pack,
            )
        logits: Tensor = output.logits.squeeze(0).float()
        return logits

    def use_stock_attention(self, stock: bool = True) -> None:
        """Stock attention lets others call the model. `logits` needs ours."""
        self.model.set_attn_implementation(self._stock_attention if stock else "knowsweep_packed")

    @contextmanager
    def mlp_only_at(self, layer: int, tokens: Tensor) -> Iterator[None]:
        """Run the layer's MLP on these packed tokens alone. It gives zeros for the others."""
        inputs: list[Tensor] = []

        def narrow(_: nn.Module, args: tuple[Tensor]) -> Tensor:
            inputs.append(args[0])
            return args[0].index_select(1, tokens.to(args[0].device))

        def widen(_: nn.Module, __: Any, output: Tensor) -> Tensor:
            return torch.zeros_like(inputs.pop()).index_copy_(1, tokens.to(output.device), output)

        mlp = self.part(layer, "mlp")
        with mlp.register_forward_pre_hook(narrow), mlp.register_forward_hook(widen):
            yield

    @contextmanager
    def starting_at(self, layer: int, hidden: Tensor) -> Iterator[None]:
        """Skip the blocks below `layer`, and give it `hidden`, [tokens, features], as its input."""
        skipped = list(self.blocks)[:layer]
        try:
            for index in range(layer):
                self.blocks[index] = _Constant(hidden[None])
            yield
        finally:
            for index, block in enumerate(skipped):
                self.blocks[index] = block

    @cached_property
    def embedding_deviation(self) -> float:
        return float(self.embeddings.weight.float().std())

    def _measure_token_bytes(self) -> "TokenBytes":
        """Measured on a short row, since activation functions and norms differ widely in what they keep."""
        tokens = 16
        kept: dict[int, Tensor] = {}

        def keep(tensor: Tensor) -> Tensor:
            # Detached: an output that is saved as itself would hold its own graph alive for ever.
            return kept.setdefault(tensor.untyped_storage().data_ptr(), tensor.detach())

        def keep_input(source: Tensor, output: Tensor) -> Tensor:
            keep(source)  # as an update to the weight would
            return output

        matrices = self.weights(get_args(Role), range(self.layers))
        hooks: list[tuple[nn.Module, Hook]] = [(weight.module, keep_input) for weight in matrices]
        hooks.append((self.embeddings, lambda _, embedded: embedded.requires_grad_()))
        past = KeyValues(tokens)
        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            logits = self.logits(Pack([[1] * tokens], self.device, past=past), torch.tensor([0]), hooks)
        for parameter in self.model.parameters():
            kept.pop(parameter.untyped_storage().data_ptr(), None)
        backward = sum(tensor.untyped_storage().nbytes() for tensor in kept.values()) // tokens
        return TokenBytes(
            forward=2 * backward // self.layers,
            backward=backward,
            past=sum(part.nbytes for pair in past.stored.values() for part in pair) // tokens,
            logits=logits.nbytes,
        )

    def _weight(self, layer: int, path: str, chosen: list[bool], role: Role) -> Weight:
        module: Any = self._find(self.blocks[layer], path)
        outputs, inputs = module.weight.T.shape if isinstance(module, Conv1D) else module.weight.shape
        device, columns = module.weight.device, None
        if not all(chosen):
            repeats = self.model.config.num_attention_heads if self.architecture.fused_by_head else 1
            pattern = torch.tensor(chosen * repeats, device=device)
            columns = pattern.repeat_interleave(outputs // len(pattern))
        part: Part = "attention" if role in ("q", "k", "v", "o") else "mlp"
        name = f"{self.architecture.blocks}.{layer}.{path}"
        return Weight(name, layer, part, module, inputs, outputs, device, columns)

    def _find(self, parent: nn.Module, path: str) -> nn.Module:
        try:
            return parent.get_submodule(path)
        except AttributeError as error:
            raise InputError(f"The module map does not fit this backbone: {error}") from None

    @torch.no_grad()
    def _switch_to_packed_attention(self) -> None:
        """Refuse a model that mixes tokens outside the attention interface: packed rows would leak."""
        first, second, row = [1, 2, 3], [4, 5, 6], [7, 8, 9]
        stock = self.model(torch.tensor([row], device=self.device)).logits[0].float()
        if not stock.isfinite().all():
            raise InputError("The backbone gives NaN or infinite logits. Try a wider backbone.dtype.")
        self.use_stock_attention(False)
        packed, with_other_mate = (
            self.logits(Pack([mate, row], self.device), torch.arange(3, 6)) for mate in (first, second)
        )
        # Passes of one shape round alike even in 16 bits, so the test for leaks stays tight.
        leak, error = ((packed - other).abs().max() / stock.abs().max() for other in (with_other_mate, stock))
        if not (leak <= 1e-3 and error <= (1e-3 if self.dtype == torch.float32 else 0.1)):
            raise InputError(
                f"{self.checkpoint.settings.path} gives other logits on packed rows than alone, so it cannot "
                "be stacked. It must be a decoder that mixes tokens only by plain softmax attention."
            )

    def _spare_bytes(self) -> int:
        gpus = {parameter.device for parameter in self.model.parameters() if parameter.is_cuda}
        if not gpus:
            return cpu_batch_bytes()
        free = min(torch.cuda.mem_get_info(gpu)[0] for gpu in gpus)
        if (
            share := self.checkpoint.settings.gpus
        ) < 1:  # the other workers on this GPU may not have loaded yet
            free = int(share * torch.cuda.mem_get_info(self.device)[1]) - torch.cuda.memory_reserved(
                self.device
            )
        return int(_GPU_SHARE_FOR_BATCHES * free * len(gpus))


@dataclass(frozen=True)
class TokenBytes:
    """Memory for one token: in a pass, kept for a backward pass, as keys and values, and as logits."""

    forward: int
    backward: int
    past: int
    logits: int


class _Constant(nn.Module):
    def __init__(self, value: Tensor) -> None:
        super().__init__()
        self.value = value

    def forward(self, *_: Any, **__: Any) -> Tensor:
        return self.value


def _load_frozen(checkpoint: Checkpoint, device: torch.device) -> Any:
    settings = checkpoint.settings
    placement: dict[str, Any] = {"device_map": {"": device}}
    if device.type == "cuda":
        gc.collect()  # the backbone that this worker held before
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(min(1.0, float(settings.gpus)))
        if settings.gpus > 1:
            free = {gpu: torch.cuda.mem_get_info(gpu)[0] for gpu in range(int(settings.gpus))}
            placement = {
                "device_map": "auto",
                "max_memory": {**free, "cpu": psutil.virtual_memory().available},
            }
    with suppress(torch.OutOfMemoryError):
        model: nn.Module = AutoModelForCausalLM.from_pretrained(
            checkpoint.folder,
            dtype=DTYPES[settings.dtype],
            use_safetensors=True,
            trust_remote_code=False,
            **placement,
        )
        if all(parameter.device.type == device.type for parameter in model.parameters()):
            return model.eval().requires_grad_(False)
    raise InputError(
        f"{settings.path} does not fit backbone.gpus={settings.gpus:g}, and offloaded layers cannot train. "
        "Raise backbone.gpus or use a 16-bit backbone.dtype."
    )


def _keep_freed_memory() -> None:
    """Have glibc reuse freed tensors. Faulting fresh pages in at every step nearly doubles a step's time."""
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(m_trim_threshold, -1)
        ctypes.CDLL(None).mallopt(m_mmap_max, 0)


def _as_torch_hook(hook: Hook) -> Callable[..., Any]:
    # `squeeze`, not `[0]`: the backward pass of indexing fills and copies a whole tensor.
    def run(module: nn.Module, args: Any, kwargs: Any, output: Any) -> Any:
        source = (args[0] if args else kwargs["hidden_states"]).squeeze(0)
        if isinstance(output, tuple):
            return hook(source, output[0].squeeze(0)).unsqueeze(0), *output[1:]
        return hook(source, output.squeeze(0)).unsqueeze(0)

    return run
