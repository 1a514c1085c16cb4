"""How the change that an edit needs is shared out among layers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import nn

    from knowsweep.models.backbone import Weight


@dataclass(frozen=True)
class LayerStep:
    """`weight` makes up `share` of what the output of `site` still lacks of its new value."""

    weight: Weight
    site: nn.Module
    share: float
