"""Replies as cached items, and fetching those of an endpoint, which the driver does without torch."""

from collections.abc import Sequence
from pathlib import Path

from knowsweep.task import Items
from knowsweep.toolkit.artefacts import Artefact, Item
from knowsweep.toolkit.llm.chat import Briefing, Reply
from knowsweep.toolkit.llm.endpoint import LOG, Endpoint
from knowsweep_distill.privacy.gate import Payload


def queries_of(replies: Sequence[Artefact], items: Items) -> list[str]:
    return [Payload.parse(items[reply.needs[0].key].facts).query for reply in replies]


def as_item(reply: Reply) -> Item:
    """Of a reply that was cut off, only that fact is kept."""
    return Item({"text": reply.text * reply.complete, "complete": reply.complete})


def fetch(artefacts: Sequence[Artefact], items: Items, folder: Path) -> list[Item]:
    first = artefacts[0]
    endpoint = Endpoint(**first.spec["endpoint"], limits=first.means, log=folder / LOG)
    return list(
        map(as_item, endpoint.replies(Briefing.parse(first.spec["briefing"]), queries_of(artefacts, items)))
    )
