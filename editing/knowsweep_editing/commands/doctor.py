"""A tiny edit for `knowsweep doctor`. The model is made on the spot, so a node needs no download."""

import tempfile
from pathlib import Path
from typing import get_args

import numpy as np
import torch

from knowsweep.errors import InputError
from knowsweep.io.processes import environment
from knowsweep.models.backbone import Backbone
from knowsweep.models.checkpoints import Role, locate
from knowsweep.models.files import BackboneSettings
from knowsweep_editing.data.encoding import Encoded
from knowsweep_editing.evaluation.decoding import force
from knowsweep_editing.interventions import WeightUpdate
from knowsweep_editing.testing import save_tiny_model
from knowsweep_editing.training.updates import new_stack, train


def tiny_edit(gpus: int) -> str:
    if torch.cuda.device_count() < gpus:
        raise InputError(
            f"Ray granted {gpus} GPUs, but torch {torch.__version__} sees {torch.cuda.device_count()}. "
            "Check the node's driver, and that its torch was built for CUDA."
        )
    with tempfile.TemporaryDirectory() as folder, environment({"KNOWSWEEP_CACHE": folder}):
        save_tiny_model(Path(folder), layers=6)
        backbone = Backbone(locate(BackboneSettings(path=folder, gpus=max(1, gpus))))
    devices = sorted({str(parameter.device) for parameter in backbone.model.parameters()})
    if len(devices) < gpus:
        raise InputError(f"Accelerate put the model on {', '.join(devices)}, not on {gpus} GPUs.")

    examples = [Encoded([1, 2, 3], [4, 5], []), Encoded([1, 2, 3], [6], [])]
    stack = new_stack(dict.fromkeys(backbone.weights(get_args(Role), range(backbone.layers)), 4), [0, 1])
    alphas = np.full((2, backbone.layers), 8.0)
    train(backbone, stack, examples, [alphas] * 2, lr=0.01, steps=40)
    predicted = [
        each.tokens
        for each in force(backbone, examples, [WeightUpdate(stack, slot, alphas) for slot in range(2)])
    ]
    if predicted != [example.continuation for example in examples]:
        raise InputError(f"Two stacked edits on {', '.join(devices)} did not learn their targets.")
    return f"two stacked edits learnt their targets on {', '.join(devices)}"
