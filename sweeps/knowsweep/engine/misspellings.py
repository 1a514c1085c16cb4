"""Hydra's complaints about a command line, as one line with the near miss."""

import re

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from knowsweep.errors import alternatives
from knowsweep.presets import groups

CONFIG_ERRORS = (HydraException, OmegaConfBaseException)


def in_one_line(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        return f"There is no {group} {name}. {alternatives(name, error.options)}"
    if isinstance(error, MissingMandatoryValue):
        return f"Give {error.full_key} a value, as {error.full_key}=…"
    if isinstance(error, OverrideParseException):
        return f"Cannot read {error.override}. Write key=value, and quote text: 'key=\"some text\"'."
    if first_line.startswith("Ambiguous value for argument"):
        return f"{first_line}. Add -m to sweep over the values, or quote them as one."
    if (found := re.match(r"Could not override '([^']+)'", first_line)) and (
        beside := getattr(error.__cause__, "parent_node", None)
    ) is not None:
        wrong = str(getattr(error.__cause__, "full_key", ""))
        section, rest = wrong[: wrong.rfind(".") + 1], found[1].removeprefix(wrong)
        known = {section + str(key) for key in beside} - {"hydra"} | set(() if section else groups())
        hint = alternatives(wrong, sorted(known)).replace("?", f"{rest}?")
        return f"There is no setting {found[1]} here. {hint}"
    return " ".join(str(error).partition("\nConfig search path")[0].split())
