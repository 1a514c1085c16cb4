"""A saved fusion model: its trained weights, with the graph and node vectors that it was trained on."""

from collections.abc import Mapping

import numpy as np

from knowsweep.graphs.linking.mentions import LinkerSettings
from knowsweep.io.artefacts import Artefact, Item, prefixed
from knowsweep.models.files import ModelFiles
from knowsweep.questions.saved_model import WEIGHTS, Manifest
from knowsweep.task import Items
from knowsweep_fusion.artefacts import Knowledge, Material
from knowsweep_fusion.settings import ModelSettings

LABEL = "knowsweep_fusion"


class FusionManifest(Manifest):
    model: ModelSettings
    linker: LinkerSettings | None


def saved_bytes(
    backbone: ModelFiles, material: Material, weights: Mapping[str, np.ndarray], items: Items
) -> bytes:
    knowledge, arrays = material.knowledge, prefixed(WEIGHTS, weights)
    if knowledge:
        arrays |= prefixed("graph/", items[knowledge.graph.key].arrays)
        for role, artefacts in knowledge.for_concepts(material.model).items():
            if parts := [items[each.key].arrays for each in artefacts]:
                # Unless they were rewired, the edges' item is the whole graph, which is stored already.
                names = ["edges"] if role == "edges" else parts[0]
                arrays |= {f"{role}/{name}": np.concatenate([part[name] for part in parts]) for name in names}
    manifest = FusionManifest(
        backbone=backbone.reference(),
        backbone_files=backbone.files_digest,
        model=material.model,
        linker=knowledge.linker if knowledge else None,
    )
    return Item(manifest.model_dump(mode="json"), arrays).to_bytes(LABEL)


def stored_knowledge(saved: Item, linker: LinkerSettings) -> tuple[Knowledge, dict[str, Item]]:
    """With the items that stand for its artefacts."""
    roles = {role: Artefact(role, {}) for role in ("graph", "edges", "names", "encoder")}
    items = {artefact.key: Item({}, saved.part(f"{role}/")) for role, artefact in roles.items()}
    encoder = roles["encoder"] if saved.part("encoder/") else None
    return Knowledge(roles["graph"], roles["edges"], (roles["names"],), encoder, linker), items
