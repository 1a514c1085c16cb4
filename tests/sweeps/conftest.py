from collections import Counter

import optuna
import pytest

from knowsweep.runs.folder import JOURNAL
from knowsweep.search.study import open_journal
from tests import commands, toy
from tests.inline import run_inline, toy_sweep


class Sweeps:
    """Toy sweeps into one folder."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self.out, self._diary = folder, folder / "out", folder / "diary"
        self.settings = [f"out={self.out}", f"diary={self._diary}"]

    def run(self, *arguments, pool=None):
        return run_inline(toy_sweep([*self.settings, *arguments]), pool)

    def start(self, *arguments, **options):
        return commands.Process(self.folder, *commands.TOY, *self.settings, *arguments, **options)

    def interrupt(self, shards, *arguments):
        stop = self._diary.with_suffix(".stop")
        stop.write_text(str(shards))
        with pytest.raises(KeyboardInterrupt):
            self.run(*arguments)
        stop.unlink()

    def rows(self, *columns):
        found = commands.rows(self.out)
        return [tuple(row[column] for column in columns) for row in found] if columns else found

    def diary(self, event=None):
        return toy.read_diary(self._diary, event)

    def events(self):
        return Counter(entry["event"] for entry in self.diary())

    def study(self):
        return optuna.load_study(study_name="search", storage=open_journal(self.out / JOURNAL))


@pytest.fixture(autouse=True)
def no_charts(request, monkeypatch):
    """Drawing takes longer than a toy sweep, so a test gets charts only by asking for `charts`."""
    if "charts" not in request.fixturenames:
        monkeypatch.setattr("knowsweep.report.contents.Contents.sections", lambda *_: [])


@pytest.fixture
def charts():
    pass


@pytest.fixture
def sweeps(tmp_path):
    return Sweeps(tmp_path / "one")


@pytest.fixture
def other_sweeps(tmp_path):
    return Sweeps(tmp_path / "other")
