"""Asks a teacher, and makes items of its replies. A reply's artefact needs a payload and the prompt."""

from collections.abc import Callable, Sequence
from pathlib import Path

from knowsweep.io.artefacts import Artefact, Item
from knowsweep.llm.chat import Reply, SharedPrompt
from knowsweep.task import Items
from knowsweep_distill.privacy.gate import Payload

type Ask = Callable[[SharedPrompt, Sequence[str]], Sequence[Reply]]


def payload_of(reply: Artefact, items: Items) -> Payload:
    return Payload.parse(items[reply.needs[0].key].facts)


def prompt_of(reply: Artefact, items: Items) -> SharedPrompt:
    return SharedPrompt.parse(items[reply.needs[1].key].facts)


def ask_teacher(ask: Ask, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    """Every request to a teacher goes through here. Of a reply that was cut off, only that fact is kept."""
    payloads = [payload_of(each, items) for each in artefacts]
    queries = [payload.query for payload in payloads if not payload.is_empty]
    given = iter(ask(prompt_of(artefacts[0], items), queries) if queries else ())
    replies = [Reply("", False) if payload.is_empty else next(given) for payload in payloads]
    return [Item({"text": reply.text * reply.complete, "complete": reply.complete}) for reply in replies]


def fetch(artefacts: Sequence[Artefact], items: Items, folder: Path) -> list[Item]:
    """Asks an endpoint from the driver, which alone can keep to a rate and a budget."""
    from knowsweep.llm.endpoint import LOG, Endpoint  # noqa: PLC0415 (openai is slow to import)

    endpoint = Endpoint(**artefacts[0].spec["endpoint"], limits=artefacts[0].means, log=folder / LOG)
    return ask_teacher(endpoint.replies, artefacts, items)
