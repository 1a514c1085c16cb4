"""Refuses settings that would be accepted and then have no effect."""

import json
import re
from collections.abc import Collection, Iterable, Sequence

import hydra
from omegaconf import DictConfig, OmegaConf

from knowsweep.config.composition import unresolved
from knowsweep.config.sweep import Point, Sweep
from knowsweep.errors import InputError, alternatives
from knowsweep.io.own_code import OUR_PACKAGES
from knowsweep.presets import conf_table
from knowsweep.report.experiment import VARIANT
from knowsweep.settings import Config, flatten, is_within

# These shape the config. The rest concern Hydra's jobs, of which a whole sweep is at most one.
_HEEDED = re.compile(r"hydra\.(mode|searchpath|aliases|help|hydra_help)\b")
_FILLED_IN = re.compile(r"hydra\.(runtime|overrides|job\.(name|config_name|override_dirname))\b")
_INSTEAD = {
    "run|sweep|output_subdir|job.chdir": "Name the output with out=.",
    "launcher.*(submitit|slurm)": "For Slurm, put submit before the command and add cluster=slurm.",
    "launcher": "Choose where trials run with cluster= and workers=.",
    "sweeper": "Give a grid as key=a,b, or a search with search=.",
    "job.env_": "Set the variable in your shell.",
}


def refuse_hydra_arguments(arguments: Sequence[str]) -> None:
    """Refuse `hydra.*` arguments before Hydra reads them, since it would make the folders that they name."""
    for argument in arguments:
        if found := re.match(r"[+~]*(hydra(?:[./][^=]*)?)(=|$)", argument):
            _refuse_unless_heeded(found[1], argument.partition("=")[2])


def _refuse_hydra_section(section: DictConfig) -> None:
    """Refuse what a user's own config sets under `hydra`, unless it is our value or Hydra's default."""
    own = {key: value for key, value in unresolved(section, "hydra.").items() if not _FILLED_IN.match(key)}
    for config in ("sweep", None):
        known = unresolved(hydra.compose(config, return_hydra_config=True).hydra, "hydra.")
        own = {key: value for key, value in own.items() if (key, value) not in known.items()}
        if all(map(_HEEDED.match, own)):
            return
    for key in own:
        _refuse_unless_heeded(key)


def refuse_unused(sweep: Sweep, primary: str, hydra_section: DictConfig, submitted: bool) -> None:
    """Refuse what no trial reads, unless the run folder is bound to it and could not resume without it."""
    _refuse_hydra_section(hydra_section)
    if not (bound := sweep.migration.bound_keys):
        _refuse_stray_keys(sweep, primary)
    typed = [key for key in sweep.typed if not any(is_within(each, [key]) for each in bound)]

    def fixed(point: Point) -> Config:
        searched = point.composition.space or ()
        return {key: value for key, value in flatten(point.config()).items() if key not in searched}

    refuse_overruled(["sweep", primary], typed, map(fixed, sweep), submitted)


def _refuse_stray_keys(sweep: Sweep, primary: str) -> None:
    """Our tasks pass over top-level keys that they do not know, since the engine's lie beside theirs."""
    usual = hydra.compose(primary)
    known = {*map(str, usual), "search", "experiment", "protocol_version", VARIANT}
    for composition in sweep.compositions.values():
        if str(composition.config.get("task")) != OmegaConf.select(usual, "task"):
            continue
        text = repr(OmegaConf.to_container(composition.config))
        for key in map(str, composition.config):
            if key not in known and not re.search(rf"\$\{{[^}}]*\b{re.escape(key)}\b", text):
                nested = [name for name in unresolved(composition.config) if name.endswith(f".{key}")]
                hint = f"Did you mean {nested[0]}?" if nested else alternatives(key, sorted(known))
                raise InputError(f"Nothing reads the setting {key}. {hint}")


def refuse_overruled(
    primaries: Sequence[str], typed: Collection[str], configs: Iterable[Config], submitted: bool
) -> None:
    """Refuse a typed setting that, by `conf/unused.yaml`, has no effect in any of `configs`."""
    rules = [rule for primary in primaries for rule in conf_table("unused").get(primary, {}).items()]
    pending = {
        key: conditions
        for key in sorted(typed)
        if (conditions := [each for name, listed in rules if is_within(key, [name]) for each in listed])
    }
    reasons: dict[str, str] = {}
    for config in configs if pending else ():
        flat = flatten(config)
        reasons = {
            key: reason
            for key, conditions in pending.items()
            if _is_ours(key, flat)
            and (reason := next((each for each in conditions if _holds(each, flat, submitted)), None))
        }
        if not (pending := {key: pending[key] for key in reasons}):
            return
    for key, reason in reasons.items():
        raise InputError(f"{key} has no effect {'with ' * ('=' in reason)}{reason}. Leave it out.")


def _is_ours(key: str, config: Config) -> bool:
    """A user's own editor may mean something else by the same name."""
    target = config.get(f"{key.partition('.')[0]}._target_")
    return not target or target.partition(".")[0] in OUR_PACKAGES


def _holds(condition: str, config: Config, submitted: bool) -> bool:
    if len(parts := condition.split(" and ")) > 1:
        return all(_holds(part, config, submitted) for part in parts)
    if not (found := re.fullmatch(r"([\w.]+)(!?)=(.*)", condition)):
        return {"in this command": True, "without submit": not submitted}[condition]
    key, negated, value = found.groups()
    return key in config and (json.dumps(config[key]).strip('"') == value) != bool(negated)


def _refuse_unless_heeded(key: str, value: str = "") -> None:
    if not _HEEDED.match(dotted := key.replace("/", ".")):
        hints = (
            hint for names, hint in _INSTEAD.items() if re.match(rf"hydra\.({names})", f"{dotted}={value}")
        )
        hint = next(hints, "Leave it out.")
        raise InputError(f"{key} has no effect, since knowsweep runs the trials itself. {hint}")
