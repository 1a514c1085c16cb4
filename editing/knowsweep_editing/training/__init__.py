"""Trains many independent edits in the same passes. Editors find here all that they need for it."""

from knowsweep_editing.training.activations import capture, inputs_to, mlp_gain
from knowsweep_editing.training.adam import Curves, Stop, run_adam
from knowsweep_editing.training.backward import Backward
from knowsweep_editing.training.forcing import TeacherForcing, forcing_pack, gradient_factors, pass_bytes
from knowsweep_editing.training.updates import (
    new_stack,
    train,
    train_to_stops,
    train_together,
    training_bytes,
)
from knowsweep_editing.training.values import LossTerms, SubjectPrompt, ValuePrompts, find_values, value_bytes

__all__ = [
    "Backward",
    "Curves",
    "LossTerms",
    "Stop",
    "SubjectPrompt",
    "TeacherForcing",
    "ValuePrompts",
    "capture",
    "find_values",
    "forcing_pack",
    "gradient_factors",
    "inputs_to",
    "mlp_gain",
    "new_stack",
    "pass_bytes",
    "run_adam",
    "train",
    "train_to_stops",
    "train_together",
    "training_bytes",
    "value_bytes",
]
