"""Options and timing that the benchmarks share. None of them needs Ray, Hydra, Optuna or W&B."""

import argparse
import time

import torch

from tests.harness import Experiment


def parser(description, cases):
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--backbone", default="HuggingFaceTB/SmolLM2-135M", help="a hub id or a folder")
    options.add_argument("--dtype", default="fp32", choices=["fp32", "bf16", "fp16"])
    options.add_argument("--cuda-graphs", action="store_true")
    options.add_argument("--dataset", default="medcf", choices=["medcf", "medfe", "sample"])
    options.add_argument("--path", help="a local copy of the dataset")
    options.add_argument("--split", default="valid")
    options.add_argument("--cases", type=int, default=cases)
    return options


def experiment(options, editor, **settings):
    dataset = {"name": options.dataset, "path": options.path, "split": options.split, "limit": options.cases}
    return Experiment(
        options.backbone,
        editor,
        backbone={"dtype": options.dtype, "cuda_graphs": options.cuda_graphs},
        dataset=dataset,
        **settings,
    )


def timed(work, *arguments):
    """The result and the seconds. All results are read back from the device, which waits for them."""
    start = time.perf_counter()
    result = work(*arguments)
    return result, time.perf_counter() - start


def hardware(backbone):
    if backbone.device.type == "cuda":
        return torch.cuda.get_device_name(backbone.device)
    return f"CPU, {torch.get_num_threads()} threads"
