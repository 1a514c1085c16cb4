"""The weight updates of many edits, held side by side with one slot for each edit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from knowsweep.models.backbone import Backbone, Weight


@dataclass(frozen=True, eq=False)
class Branch:
    """One weight's update in every slot, in fp32: h = W₀x + (α / r)·BAx. Without A, B is the whole update."""

    weight: Weight
    a: Tensor | None  # [slots, rank, inputs]
    b: Tensor  # [slots, rank, outputs], that is Bᵀ

    @property
    def rank(self) -> int:
        return self.b.shape[1]


@dataclass(frozen=True, eq=False)
class Stack:
    """Holds a branch for each edited weight."""

    branches: Sequence[Branch]
    slots: int

    @property
    def factors(self) -> list[Tensor]:
        return [factor for branch in self.branches for factor in (branch.a, branch.b) if factor is not None]

    def with_factors(self, factors: Sequence[Tensor]) -> Stack:
        given = iter(factors)
        branches = [
            Branch(each.weight, None if each.a is None else next(given), next(given))
            for each in self.branches
        ]
        return Stack(branches, self.slots)

    def of_slots(self, slots: slice) -> Stack:
        """Returns a view of some slots."""
        factors = [each[slots] for each in self.factors]
        return Stack(self.with_factors(factors).branches, len(factors[0]))

    def tensors(self, slot: int) -> dict[str, Tensor]:
        """Returns one slot's factors, named `<module path>.a` and `<module path>.b`."""
        return {
            f"{branch.weight.path}.{name}": factor[slot]
            for branch in self.branches
            for name, factor in (("a", branch.a), ("b", branch.b))
            if factor is not None
        }

    @classmethod
    def from_tensors(cls, backbone: Backbone, tensors: Mapping[str, Tensor]) -> Stack:
        """Makes a stack of one slot from what `tensors` gave."""
        branches = []
        for weight in backbone.weights(list(backbone.architecture.weights), range(backbone.layers)):
            if (b := tensors.get(f"{weight.path}.b")) is not None:
                a, device = tensors.get(f"{weight.path}.a"), weight.device
                branches.append(Branch(weight, None if a is None else a[None].to(device), b[None].to(device)))
        return cls(branches, 1)

    @classmethod
    def side_by_side(cls, stacks: Sequence[Stack]) -> Stack:
        """Joins stacks of one slot on the same weights. Lower ranks are padded with zeros."""
        factors = zip(*(each.factors for each in stacks), strict=True)
        padded = [pad_sequence([each[0] for each in alike], batch_first=True) for alike in factors]
        return cls(stacks[0].with_factors(padded).branches, len(stacks))

    def plus(self, addition: Stack) -> Stack:
        """Adds all slots of `addition` to this one, as whole matrices, since ranks would keep growing."""
        earlier = {branch.weight.path: branch.b[0] for branch in self.branches}
        branches = []
        for branch in addition.branches:
            assert branch.a is not None
            total = branch.a.flatten(0, 1).T @ branch.b.flatten(0, 1) + earlier.get(branch.weight.path, 0)
            branches.append(Branch(branch.weight, None, total[None]))
        return Stack(branches, 1)


@contextmanager
def as_if_merged(stack: Stack, scales: Mapping[str, float] | None = None) -> Iterator[None]:
    """Makes every pass, packed or stock, act as if the stack's one slot were added to the weights."""

    def add(branch: Branch, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        low = inputs[0].float() if branch.a is None else inputs[0].float() @ branch.a[0].T
        return (output + (scales[branch.weight.path] if scales else 1) * (low @ branch.b[0])).to(output.dtype)

    with ExitStack() as hooks:
        for branch in stack.branches:
            hooks.enter_context(branch.weight.module.register_forward_hook(partial(add, branch)))
        yield
