"""What W&B may have of a trial's saved edits."""

import json
from pathlib import Path

from safetensors import safe_open
from safetensors.numpy import save


def shareable_edits(folder: Path, with_text: bool) -> dict[str, bytes]:
    """A saved edit holds its prompts and targets. Without them, only a weight update's factors are left."""
    files = {}
    for number, path in enumerate(sorted(folder.glob("edits/*.safetensors"))):
        if with_text:
            files[path.name] = path.read_bytes()
            continue
        with safe_open(path, "numpy") as stored:
            scales = json.loads(stored.metadata()["knowsweep_edit"])["scales"]
            # An update of a whole matrix has no A.
            factors = {
                key: stored.get_tensor(key) for key in {f"{name}.a" for name in scales} & {*stored.keys()}
            }
            factors |= {f"{name}.b": scale * stored.get_tensor(f"{name}.b") for name, scale in scales.items()}
        if factors:
            files[f"factors-{number}.safetensors"] = save(factors)
    return files
