"""Replies as cached items, and fetching those of an endpoint, which the driver does without torch."""

from collections.abc import Callable, Sequence
from pathlib import Path

from knowsweep.io.artefacts import Artefact, Item
from knowsweep.llm.chat import Reply, SharedPrompt
from knowsweep.llm.endpoint import LOG, Endpoint
from knowsweep.task import Items
from knowsweep_distill.privacy.gate import Payload


def replies_of(
    ask: Callable[[SharedPrompt, Sequence[str]], Sequence[Reply]], artefacts: Sequence[Artefact], items: Items
) -> list[Item]:
    """The only way to a teacher. Of a reply that was cut off, only that fact is kept."""
    payloads = [Payload.parse(items[reply.needs[0].key].facts) for reply in artefacts]
    queries = [payload.query for payload in payloads if not payload.is_empty]
    briefing = SharedPrompt.parse(items[artefacts[0].needs[1].key].facts)
    given = iter(ask(briefing, queries) if queries else ())
    replies = [Reply("", False) if payload.is_empty else next(given) for payload in payloads]
    return [Item({"text": reply.text * reply.complete, "complete": reply.complete}) for reply in replies]


def fetch(artefacts: Sequence[Artefact], items: Items, folder: Path) -> list[Item]:
    first = artefacts[0]
    endpoint = Endpoint(**first.spec["endpoint"], limits=first.means, log=folder / LOG)
    return replies_of(endpoint.replies, artefacts, items)
