"""The tensor code that editors call.

The driver loads every editor to plan its trials, and must not import torch. An editor therefore takes these
modules from here, and each is imported when a worker first uses it.
"""

from typing import TYPE_CHECKING

from knowsweep.lazy import LazyModule

if TYPE_CHECKING:
    import torch

    from knowsweep.models import batching, embedding, packing
    from knowsweep_editing import interventions, training
    from knowsweep_editing.covariance import linalg
else:
    torch = LazyModule("torch")
    batching = LazyModule("knowsweep.models.batching")
    embedding = LazyModule("knowsweep.models.embedding")
    packing = LazyModule("knowsweep.models.packing")
    interventions = LazyModule("knowsweep_editing.interventions")
    training = LazyModule("knowsweep_editing.training")
    linalg = LazyModule("knowsweep_editing.covariance.linalg")

__all__ = ["batching", "embedding", "interventions", "linalg", "packing", "torch", "training"]
