"""Where presets lie. `--help` needs this, so it imports little."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel holds `conf` inside the package; a checkout holds it at the top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
OWN_FOLDER = "KNOWSWEEP_CONFIG_DIR"


def folders() -> list[Path]:
    """Ours first, as Hydra has them."""
    return [CONF, *([Path(own).expanduser()] if (own := os.environ.get(OWN_FOLDER)) else [])]


def preset_files(group: str) -> dict[str, Path]:
    return {file.stem: file for folder in reversed(folders()) for file in (folder / group).glob("*.yaml")}


def presets(group: str) -> list[str]:
    return sorted(preset_files(group))


def groups() -> list[str]:
    return sorted({each.name for folder in folders() for each in folder.glob("*/")} - {"hydra", "tuned"})
