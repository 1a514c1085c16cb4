"""Loading a stock model from its files, with no remote code."""

import ctypes
import gc
import platform
from functools import cached_property
from typing import Any

import torch
from accelerate import PartialState

from knowsweep.models.files import ModelFiles, cpu_batch_bytes
from knowsweep.models.kernels import PackedLinears

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def worker_device() -> torch.device:
    device: torch.device = PartialState().device
    if device.type == "cpu":
        _keep_freed_memory()
    # cuDNN's attention builds a plan for each new shape, and nearly every one of our batches has one.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return device


def device_for(files: ModelFiles) -> torch.device:
    """Return the worker's device. On a GPU, also hold the process to its share of the memory."""
    if (device := worker_device()).type == "cuda":
        gc.collect()  # the model that this worker held before
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(min(1.0, float(files.settings.gpus)))
    return device


def _transformers() -> Any:
    import transformers  # noqa: PLC0415 (it takes seconds, and a trial whose inputs are cached does without)

    return transformers


def tokenizer_of(files: ModelFiles) -> Any:
    return _transformers().AutoTokenizer.from_pretrained(files.folder, trust_remote_code=False)


def from_files(kind: Any, files: ModelFiles, dtype: torch.dtype, **options: Any) -> Any:
    _transformers().logging.disable_progress_bar()
    return kind.from_pretrained(
        files.folder,
        dtype=dtype,
        use_safetensors=files.settings.weights == "safetensors",
        weights_only=True,
        trust_remote_code=False,
        # Kernels from the hub are remote code too, and many have no backward pass. transformers fetches them
        # on a GPU by default, and wherever a config.json names one as its attention or experts.
        use_kernels=False,
        attn_implementation=None,
        experts_implementation=None,
        **options,
    )


class Pretrained:
    """Loads only what is used, so a trial whose inputs are all cached never even imports transformers."""

    def __init__(self, files: ModelFiles, auto_class: str = "AutoModel") -> None:
        self.files, self._auto_class = files.on_this_node(), auto_class
        self.device = device_for(files)

    @cached_property
    def tokenizer(self) -> Any:
        return tokenizer_of(self.files)

    @cached_property
    def frozen(self) -> Any:
        model = self.fresh(DTYPES[self.files.settings.dtype]).to(self.device).eval().requires_grad_(False)
        PackedLinears(model, cpu_batch_bytes() // 2, backward=False).enable()
        return model

    def fresh(self, dtype: torch.dtype = torch.float32) -> Any:
        """Load a copy on the CPU that may be trained."""
        # transformers' report of the pretraining heads that go unused would be printed for every epoch.
        _transformers().logging.set_verbosity_error()
        return from_files(getattr(_transformers(), self._auto_class), self.files, dtype)


def _keep_freed_memory() -> None:
    """Have glibc reuse freed tensors. Faulting fresh pages in at every step nearly doubles a step's time."""
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(m_trim_threshold, -1)
        ctypes.CDLL(None).mallopt(m_mmap_max, 0)
