"""Gathers what is sent to a cluster. Everything is picked by name or kind, so nothing else can come along."""

import importlib.util
import shutil
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

from knowsweep.errors import InputError
from knowsweep.io.own_code import OUR_PACKAGES
from knowsweep.presets import CONF

_OURS = (*OUR_PACKAGES, "hydra_plugins.knowsweep_sweeper")
_SPLITS = ("train", "valid", "dev", "test")


def copy_code(modules: Sequence[str], target: Path) -> None:
    """Copy our packages as if installed, and the Python files of the packages that `modules` are in."""
    for name in _OURS:
        _copy_package(name, (".py", ".html", ".json", ".csv", ".txt", ".yaml"), target)
    for name in {module.replace(":", ".").partition(".")[0] for module in modules} - set(_OURS):
        _copy_package(name, (".py",), target)
    _copy_files(CONF.rglob("*.yaml"), CONF, target / "knowsweep" / "conf")
    installed = metadata.distribution("knowsweep")
    (about := target / f"knowsweep-{installed.version}.dist-info").mkdir()
    (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: knowsweep\nVersion: {installed.version}\n")
    (about / "entry_points.txt").write_text(installed.read_text("entry_points.txt") or "")


def copy_inputs(paths: Sequence[Path], target: Path) -> Path:
    """Copy files, and the splits in folders. Returns where to stand for the same paths to lead to them."""
    here = target.joinpath(*["_"] * (1 + max((path.parts.count("..") for path in paths), default=0)))
    here.mkdir(parents=True)
    (here / "keep").touch()  # Ray drops empty folders
    for path in paths:
        if not path.exists():
            raise InputError(
                f"{path} does not exist. A relative path is uploaded; an absolute one is the cluster's."
            )
        splits = [file for file in path.glob("*") if file.stem.lower() in _SPLITS and file.is_file()]
        for file in splits if path.is_dir() else [path]:
            (here / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, here / file)
    return here


def _copy_package(name: str, suffixes: Sequence[str], target: Path) -> None:
    spec = importlib.util.find_spec(name)
    if spec is None:
        raise InputError(f"Cannot send {name} to the cluster: Python does not find it.")
    for folder in map(Path, spec.submodule_search_locations or ()):
        files = (file for file in folder.rglob("*") if file.suffix in suffixes)
        _copy_files(files, folder, target / name.replace(".", "/"))
    if not spec.submodule_search_locations and spec.origin:
        shutil.copy(spec.origin, target)


def _copy_files(files: Iterable[Path], root: Path, target: Path) -> None:
    for file in files:
        relative = file.relative_to(root)
        if file.is_file() and not any(part.startswith(".") for part in relative.parts):
            (target / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / relative)
