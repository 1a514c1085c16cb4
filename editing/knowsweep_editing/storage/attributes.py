"""The saved form of an edit or intervention that brings none of its own: its attributes, as tensors.

Loading runs no code from the file. It makes only objects of the editor's own package or of ours.
"""

import json
import sys
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from torch import Tensor, nn

from knowsweep.errors import InputError
from knowsweep.models.backbone import Backbone
from knowsweep_editing.editors.common.sentences import tensor_text, text_tensor
from knowsweep_editing.interventions import Intervention

CLASS = "class"  # names the tensor that holds an object's class


def to_tensors(value: Any, backbone: Backbone, package: str) -> dict[str, Tensor]:
    """An attribute's tensors are named `<attribute>/…`. `package` is the editor's."""
    if isinstance(value, Tensor):
        return {"tensor": value}
    for path, module in backbone.model.named_modules() if isinstance(value, nn.Module) else ():
        if module is value:
            return {"module": text_tensor(path)}
    if _is_json(value):
        return {"json": text_tensor(json.dumps(value))}
    kind = type(value)
    if not (_find(name := f"{kind.__module__}:{kind.__qualname__}", package) and hasattr(value, "__dict__")):
        raise InputError(
            f"An edit holds a {kind.__name__}, which cannot be saved. It may hold tensors, the backbone's "
            "modules, JSON values, interventions, and objects of classes at the top level of its package."
        )
    if hasattr(value, "to_tensors"):
        return {CLASS: text_tensor(name), **value.to_tensors()}
    return {CLASS: text_tensor(name)} | {
        f"{attribute}/{part}": tensor
        for attribute, each in vars(value).items()
        for part, tensor in to_tensors(each, backbone, package).items()
    }


def from_tensors(tensors: Mapping[str, Tensor], backbone: Backbone, package: str) -> Any:
    if CLASS not in tensors:
        ((form, tensor),) = tensors.items()
        if form == "tensor":
            return tensor.to(backbone.device)
        text = tensor_text(tensor)
        return backbone.model.get_submodule(text) if form == "module" else json.loads(text)
    if not (kind := _find(name := tensor_text(tensors[CLASS]), package)):
        raise InputError(f"This edit holds a {name}, which its editor does not know.")
    rest = {key: tensor for key, tensor in tensors.items() if key != CLASS}
    if hasattr(kind, "from_tensors"):
        return kind.from_tensors(backbone, rest)
    by_attribute: dict[str, dict[str, Tensor]] = {}
    for key, tensor in rest.items():
        attribute, _, part = key.partition("/")
        by_attribute.setdefault(attribute, {})[part] = tensor
    attributes = {key: from_tensors(parts, backbone, package) for key, parts in by_attribute.items()}
    if issubclass(kind, BaseModel):
        return kind.model_validate(attributes)
    vars(made := object.__new__(kind)).update(attributes)
    return made


def _find(name: str, package: str) -> Any:
    """Returns the class of that name, if it is loaded and one that an edit may hold."""
    module, _, attribute = name.partition(":")
    kind = vars(sys.modules[module]).get(attribute) if module in sys.modules else None
    if not isinstance(kind, type) or issubclass(kind, nn.Module):
        return None
    is_own = kind.__module__.partition(".")[0] in (package, "knowsweep_editing")
    return kind if is_own or issubclass(kind, Intervention) else None


def _is_json(value: object) -> bool:
    """A tuple, or a number as a key, would come back as something else."""
    try:
        return bool(json.loads(json.dumps(value)) == value)
    except TypeError, ValueError:
        return False
