"""The solver: rank-one updates of `down` matrices that take each subject's key to its new value."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from knowsweep.toolkit.backbone import Backbone, Weight
from knowsweep.toolkit.packing import Pack
from knowsweep_editing.activations import inputs_to, record
from knowsweep_editing.interventions import Branch, Intervention, Stack, hooks_for
from knowsweep_editing.locating.contexts import Contexts

# A feature that the corpus never excites would make C singular. This is a share of its median diagonal.
RIDGE = 1e-6


def solve(
    backbone: Backbone,
    moments: Mapping[Weight, np.ndarray | None],
    site: nn.Module,
    cases: Sequence[Contexts],
    values: Tensor,
    covariance_weight: float,
    key_shares: Sequence[float],
) -> Stack:
    """From the lowest weight up, each takes an equal share of what `site` still lacks of `values`.

    For one key, R·Kᵀ(λC + KKᵀ)⁻¹ is r·(C⁻¹k)ᵀ / (λ + kᵀC⁻¹k), so one factorisation serves every case.
    """
    rows, each = [context.head for case in cases for context in case.prompts], len(key_shares)
    pack, lowest = Pack(rows, backbone.device), next(iter(moments)).layer
    hidden = torch.cat(inputs_to(backbone, lowest, rows))
    branches: list[Branch] = []
    for weight, moment in moments.items():
        so_far = Stack(tuple(branches), len(cases))
        hooks = hooks_for(pack, [Intervention(so_far, row // each) for row in range(len(rows))])
        with backbone.starting_at(lowest, hidden):
            (inputs, _), (_, outputs) = record(backbone, pack, [weight.module, site], hooks)
        at_subjects = inputs[pack.ends - 1].double().unflatten(0, (-1, each))
        keys = at_subjects.new_tensor(key_shares) @ at_subjects
        residuals = (values - outputs[pack.ends[::each] - 1]) / (len(moments) - len(branches))
        directions = keys if moment is None else _whitened(keys, moment)
        directions = directions / (covariance_weight + (keys * directions).sum(-1, keepdim=True))
        branches.append(Branch(weight, directions.float()[:, None], residuals.to(weight.device)[:, None]))
    return Stack(branches, len(cases))


def _whitened(keys: Tensor, moment: np.ndarray) -> Tensor:
    covariance = keys.new_tensor(moment)
    covariance.diagonal().add_(RIDGE * covariance.diagonal().median())
    solved: Tensor = torch.linalg.solve(covariance, keys.T).T
    return solved
