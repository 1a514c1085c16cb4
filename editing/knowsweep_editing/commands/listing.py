"""`knowsweep list`: the edits in a saved file, with their ids."""

from collections.abc import Collection
from pathlib import Path

from knowsweep.settings import Config, Settings
from knowsweep_editing.commands.tables import print_table
from knowsweep_editing.editors.edits import overruled
from knowsweep_editing.storage.saved_edit import EditManifest


class ListCommand(Settings):
    edit: Path


def list_edits(config: Config) -> None:
    manifest = EditManifest.read(ListCommand.parse(config).edit)
    print_edits(manifest, {each.id for each in manifest.requests})
    changes = [
        (f"{each.time:%Y-%m-%d %H:%M %Z}", each.by, " ".join(each.added), " ".join(each.retracted))
        for each in manifest.history
    ]
    print_table(("When", "By", "Added", "Retracted"), changes)


def print_edits(manifest: EditManifest, ids: Collection[str]) -> None:
    """Prints those edits, and any that one of them overrules."""
    requests = manifest.requests
    winners = {loser: requests[winner].id for loser, winner in overruled(requests).items()}
    rows = [
        (each.id, each.prompt.text, each.target, winners.get(place, ""))
        for place, each in enumerate(requests)
        if each.id in ids or winners.get(place) in ids
    ]
    print_table(("Id", "Prompt", "Target", "Overruled by"), rows)
