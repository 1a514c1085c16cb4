"""Writes the reference pages that come from the code. `make docs` runs it."""

import ast
import re
from pathlib import Path

from knowsweep.cli import all_commands, parser_of
from knowsweep.cli.help import offered_presets, setting_lines
from knowsweep.presets import CONF, read_yaml

ROOT = Path(__file__).parents[1]
NOTE = "<!-- `make docs` writes this page from the code. -->"
GROUPS = {
    "editor": "[Editors](editors.md) has the methods. Some [backbones](backbones.md) bring other values.",
    "fusion": "[Fusion models](fusion-models.md) describes them.",
    "student": "[Teachers and students](teachers.md) describes these and the next two groups.",
    "teacher": "",
    "keywords": "",
    "linker": "[Graphs](graphs.md) describes these and the next group.",
    "graph": "",
    "search": "[Sweeps](sweeps.md#searches) describes searches.",
    "cluster": "",
    "experiment": "An [experiment](sweeps.md#experiments) is a grid that ends in a table.",
}
API = {
    "editing/knowsweep_editing/api/__init__.py": "load Model.edit Model.edit_each Model.edit_many "
    "Model.load_edit Model.ask Model.ask_each Model.evaluate",
    "editing/knowsweep_editing/api/edit.py": "Edit.applied Edit.requests Edit.conflicts "
    "Edit.updated Edit.without Edit.used_for Edit.save Edit.export",
    "editing/knowsweep_editing/testing.py": "check_editor",
    "fusion/knowsweep_fusion/api.py": "Model Model.ask Model.ask_all",
    "distill/knowsweep_distill/api.py": "Student Student.ask Student.ask_all",
}


def commands() -> list[str]:
    known = all_commands()
    parts = [
        "# Commands",
        "A setting is given as `key=value`, or `section.key=value`. `???` marks one that you must give.",
    ]
    parts += [
        "## Every sweep",
        "`edit`, `fuse`, `distill` and `run` take these.",
        _yaml(setting_lines("sweep")),
    ]
    shared = setting_lines("sweep")
    for name, command in sorted(known.items()):
        parts += [f"## {name}", _sentence(command.summary)]
        parts += [f"```text\nknowsweep {name} {command.example}\n```"] * bool(command.example)
        if groups := {group: names for group, names in offered_presets(command).items() if names}:
            rows = (f"| `{group}=` | {', '.join(map(_preset, names))} |" for group, names in groups.items())
            parts.append("\n".join(["| Group | Presets, with the default in bold |", "|---|---|", *rows]))
        if own := setting_lines(command.config).removesuffix(shared).rstrip():
            parts.append(_yaml(own))
    for name, parser in parser_of(known)[1].items():
        if name not in known:
            usage = " ".join(re.sub(r"\x1b\[[\d;]*m", "", parser.format_usage()).split()[1:])
            parts += [f"## {name}", _sentence(str(parser.description)), f"```text\n{usage}\n```"]
    return parts


def presets() -> list[str]:
    parts = [
        "# Presets",
        "`editor=rome` chooses a preset, and `editor.steps=10` changes one of its settings.",
    ]
    parts.append("A preset whose `defaults` name another has that one's settings too.")
    for group, opening in GROUPS.items():
        parts += [f"## {group}", opening]
        for file in sorted((CONF / group).glob("*.yaml")):
            text = re.sub(r"(?m)^(# @package|_target_|name:).*\n", "", file.read_text())
            parts += [f"### {group}={file.stem}", _yaml(text) if text.strip() else "It has no settings."]
    models = {file.stem: read_yaml(file) for file in sorted((CONF / "backbone").glob("*.yaml"))}
    rows = (f"| `{name}` | `{each['path']}` | {each.get('dtype', '')} |" for name, each in models.items())
    parts += ["## backbone", "\n".join(["| Preset | Path | Precision |", "|---|---|---|", *rows])]
    layouts = _yaml((CONF / "layouts.yaml").read_text())
    return [*parts, "## Layouts of benchmarks", layouts]


def python_api() -> list[str]:
    parts = ["# The Python API", "[The guide](../guides/python.md) shows these in use."]
    for path, names in API.items():
        module = path.partition("/")[2].removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        parts.append(f"## {module}")
        for name in names.split():
            node = ast.parse((ROOT / path).read_text())
            for part in name.split("."):
                node = _member(node, part)
            function = _member(node, "__init__") if isinstance(node, ast.ClassDef) else node
            arguments = re.sub(r"^self(, )?", "", ast.unparse(function.args))
            is_property = any(ast.unparse(each) == "property" for each in function.decorator_list)
            result = f" -> {ast.unparse(function.returns)}" * (function is node)
            signature = name + f"({arguments})" * (not is_property) + result
            parts += [f"### {name}", f"```text\n{signature}\n```", ast.get_docstring(node) or ""]
    return parts


def pages() -> dict[Path, str]:
    made = {"commands": commands(), "presets": presets(), "python-api": python_api()}
    return {
        ROOT / f"docs/reference/{name}.md": "\n\n".join(filter(None, [parts[0], NOTE, *parts[1:]])) + "\n"
        for name, parts in made.items()
    }


def _member(node, name):
    return next(each for each in node.body if getattr(each, "name", None) == name)


def _preset(name: str) -> str:
    return f"**`{name[:-1]}`**" if name.endswith("*") else f"`{name}`"


def _sentence(summary: str) -> str:
    return f"{summary[0].upper()}{summary[1:]}."


def _yaml(text: str) -> str:
    return f"```yaml\n{text.strip()}\n```"


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content)
