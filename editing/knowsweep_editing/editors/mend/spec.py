"""What identifies a meta-trained MEND."""

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from knowsweep.settings import Settings
from knowsweep_editing.data.cases import Case
from knowsweep_editing.data.setup import Setup


class MetaSettings(Settings):
    rank: PositiveInt  # of the networks' layers
    lr: PositiveFloat  # the edit's step size, before it is learnt
    meta_lr: PositiveFloat
    meta_steps: NonNegativeInt
    meta_batch: PositiveInt = 8
    edit_weight: NonNegativeFloat = 0.1  # of the loss on a rephrase, beside the KL on a locality probe
    validate_every: PositiveInt = 50
    patience: PositiveInt = 4  # validations without a gain


class MendSpec(Settings):
    """The item's arrays are the networks' weights, and its facts hold the validation losses."""

    version: Literal[1] = 1
    setup: Setup
    settings: MetaSettings
    layers: tuple[int, ...]
    stop_token: bool
    train: tuple[Case, ...]
    valid: tuple[Case, ...]
