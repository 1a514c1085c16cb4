"""A saved fusion model: its trained weights, with the graph and node vectors that it was trained on."""

import numpy as np

from knowsweep.graphs.linking.mentions import LinkerSettings
from knowsweep.io.artefacts import Artefact, Item, prefixed
from knowsweep.models.files import ModelFiles
from knowsweep.questions.saved_model import Arrays, ModelManifest
from knowsweep.task import Items
from knowsweep_fusion.artefacts import FusionData, GraphArtefacts, PathData
from knowsweep_fusion.settings import AnyModel

DATASTORE = "datastore/"


class FusionManifest(ModelManifest):
    label, kind = "knowsweep_fusion", "fusion model"

    model: AnyModel
    linker: LinkerSettings | None


def saved_bytes(backbone: ModelFiles, data: FusionData | PathData, weights: Arrays, items: Items) -> bytes:
    kg, arrays = data.kg, dict[str, np.ndarray]()
    if isinstance(data, PathData) and data.datastore:
        arrays |= prefixed(DATASTORE, items[data.datastore.key].arrays)
    for role, artefacts in kg.to_save(data.model).items() if kg else ():
        if parts := [items[each.key].arrays for each in artefacts]:
            # Unless they were rewired, the edges' item is the whole graph, which is stored already.
            names = ["edges"] if role == "edges" else parts[0]
            arrays |= {f"{role}/{name}": np.concatenate([part[name] for part in parts]) for name in names}
    return FusionManifest.to_bytes(backbone, weights, arrays, model=data.model, linker=kg and kg.linker)


def stored_graph(saved: Item, linker: LinkerSettings) -> tuple[GraphArtefacts, dict[str, Item]]:
    """Returns artefacts that stand for the saved graph, and their items by key."""
    roles = {role: Artefact(role, {}) for role in ("graph", "edges", "names", "encoder")}
    items = {artefact.key: Item({}, saved.part(f"{role}/")) for role, artefact in roles.items()}
    encoder = roles["encoder"] if saved.part("encoder/") else None
    return GraphArtefacts(roles["graph"], roles["edges"], (roles["names"],), encoder, linker), items
