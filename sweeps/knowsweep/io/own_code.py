"""Hashes the user's own code: that of a task or editor, and whatever of theirs it imports."""

import ast
import linecache
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from knowsweep.errors import InputError
from knowsweep.io.files import digest, file_digest

OUR_PACKAGES = ("knowsweep", "knowsweep_editing", "knowsweep_fusion", "knowsweep_distill")


def code_digests(classes: Iterable[str]) -> dict[str, str]:
    """Hash the code behind each dotted name that is not ours, without importing it."""
    sources = {name: _sources(name.replace(":", ".")) for name in set(classes)}
    return {name: digest(found)[:16] for name, found in sorted(sources.items()) if found}


@cache
def function_digest(function: Callable[..., object] | str) -> str | None:
    """Hash the code behind a function or its dotted name. Return None if the function is ours."""
    if isinstance(function, str):
        return (code := code_digests([function]).get(function)) and digest(function, code)
    if function.__module__ != "__main__":
        # Past the cache by name, which knows nothing of a module that has been reloaded.
        return function_digest.__wrapped__(f"{function.__module__}.{function.__qualname__}")
    # It is in a script or a notebook's cell. If its text is lost, it is never taken for earlier code.
    source = linecache.getlines(function.__code__.co_filename)
    return digest(function.__qualname__, source or uuid.uuid4().hex)


def _sources(name: str) -> dict[str, str]:
    """Collect a module's code and all that it imports, by parsing: some imports run only on a worker."""
    if (top := next(_modules(name), None)) and _is_installed(top):
        return _package_files(top)
    sources, pending, seen = {}, [name], set()
    while pending:
        for module in _modules(pending.pop()):
            if _is_installed(module):
                break
            if module.name not in seen and module.origin:
                seen.add(module.name)
                sources[module.name], imports = _read(module, Path(module.origin))
                pending += imports
    return sources


def _read(module: ModuleSpec, file: Path) -> tuple[str, list[str]]:
    """Return the module's source without comments or layout, and the names that it imports."""
    if file.suffix != ".py":
        return file_digest(file), []
    try:
        tree = ast.parse(file.read_bytes(), file)
    except SyntaxError as error:
        raise InputError(f"{file}, line {error.lineno}: {error.msg}") from None
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # relative, in a module that is in no package
                base = resolve_name("." * node.level + (node.module or ""), module.parent)
                imports += [f"{base}.{alias.name}" for alias in node.names]
    return ast.unparse(tree), imports


def _modules(name: str) -> Iterator[ModuleSpec]:
    """Yield the modules along a dotted name, outermost first."""
    top, *rest = name.split(".")
    if not top or top in (*OUR_PACKAGES, "__main__") or top in sys.stdlib_module_names:
        return
    module = find_spec(top)
    while module:
        yield module
        folders = module.submodule_search_locations
        module = PathFinder.find_spec(f"{module.name}.{rest.pop(0)}", folders) if folders and rest else None


def _is_installed(module: ModuleSpec) -> bool:
    place = module.origin or next(iter(module.submodule_search_locations or ()), "")
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(place).parts)


def _package_files(package: ModuleSpec) -> dict[str, str]:
    """An installed package may be a large library, which is quicker to hash whole than to parse."""
    if not (folders := package.submodule_search_locations):
        return {package.name: file_digest(Path(str(package.origin)))}
    files = ((folder, file) for folder in folders for file in Path(folder).rglob("*.py"))
    return {str(file.relative_to(folder)): file_digest(file) for folder, file in files}
