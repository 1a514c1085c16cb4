"""Defaults that depend on more than Hydra sees: on the run folder, and on the model that a path names."""

from collections.abc import Sequence

from hydra.core.override_parser.types import QuotedString
from omegaconf import DictConfig, OmegaConf

from knowsweep.engine.manifest import manifest_of
from knowsweep.engine.options import Whereabouts
from knowsweep.engine.overrides import parsed
from knowsweep.tuning import is_copy_of

VERSION_KEY = "the protocol's version"  # among a manifest's data
_TUNED = ("tuned@editor", "tuned/by_dataset@editor")


def begun_under_version_1(config: DictConfig) -> bool:
    out = OmegaConf.select(config, "out", throw_on_resolution_failure=False)
    if not out or not ((folder := Whereabouts.parse({"out": out}).folder()) / "trials").exists():
        return False
    stored = manifest_of(folder)
    return bool(stored) and VERSION_KEY not in stored.get("data", ())


def untuning(lines: Sequence[str], paths: Sequence[object] = ()) -> list[str]:
    """Overrides that drop the settings tuned for the backbone preset, if `backbone.path` is another model.

    `paths` are those of a grid, whose models all start from the same settings.
    """
    typed = {each.get_key_element().lstrip("+~"): each.value() for each in parsed(lines)}
    if "backbone.path" not in typed:
        return []
    backbone = str(typed["backbone"]) if "backbone" in typed else None
    if all(is_copy_of(backbone, _text(path)) for path in paths or [typed["backbone.path"]]):
        return []
    return [f"~{group}" for group in _TUNED if group not in typed]


def _text(value: object) -> str:
    return value.text if isinstance(value, QuotedString) else str(value)
