"""Defaults that depend on more than Hydra sees: on the run folder, and on the model that a path names."""

from collections.abc import Sequence
from contextlib import suppress

from hydra.errors import ConfigCompositionException
from omegaconf import DictConfig, OmegaConf

from knowsweep.engine.manifest import manifest_of
from knowsweep.engine.options import Whereabouts
from knowsweep.engine.overrides import Compose, parsed
from knowsweep.tuning import is_copy_of

VERSION_KEY = "the protocol's version"  # among a manifest's data
_TUNED = ("tuned@editor", "tuned/by_dataset@editor")


def begun_under_version_1(config: DictConfig) -> bool:
    out = OmegaConf.select(config, "out", throw_on_resolution_failure=False)
    if not out or not ((folder := Whereabouts.parse({"out": out}).folder()) / "trials").exists():
        return False
    stored = manifest_of(folder)
    return bool(stored) and VERSION_KEY not in stored.get("data", ())


def for_its_backbone(
    lines: Sequence[str], paths: Sequence[str], composed: DictConfig, compose: Compose
) -> list[str]:
    """Overrides that drop the settings tuned for the backbone preset, if `backbone.path` is another model.

    `paths` are those of a grid, whose models all start from the same settings.
    """
    typed = {each.key_or_group: each for each in parsed(lines)}
    if "backbone.path" not in typed or "editor" not in composed:
        return []
    paths = list(map(str, paths or [composed.backbone.path]))
    if "backbone" in typed:
        suits = all(is_copy_of(str(typed["backbone"].value()), path) for path in paths)
    else:
        default = compose([line for line in lines if line != typed["backbone.path"].input_line])
        suits = set(paths) == {OmegaConf.select(default, "backbone.path")}
    dropped = [f"~{group}" for group in _TUNED if group not in typed]
    if not suits:
        with suppress(ConfigCompositionException):  # a config of the user's own may have no such groups
            compose([*lines, *dropped])
            return dropped
    return []
