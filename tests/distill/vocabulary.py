"""The gate's vocabulary is slow to build, so pytest's cache keeps it for other processes and later runs."""

from functools import cache
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import pytest
from filelock import FileLock

from knowsweep.io import words
from knowsweep.io.artefacts import Item
from knowsweep.io.files import digest, file_digest, write_atomically
from knowsweep_distill.privacy import sources, vocabulary
from knowsweep_distill.privacy.vocabulary import Vocabulary, public_vocabulary


@pytest.fixture(scope="session", autouse=True)
def kept_vocabulary(pytestconfig):
    """Any change to the gate's code, its lists or its packages builds the vocabulary again."""
    code = [Path(words.__file__), *sorted(Path(vocabulary.__file__).parent.glob("*.*"))]
    key = digest(list(map(file_digest, code)), list(map(version, sources.PACKAGES)))

    @cache
    def kept(scope):
        file = pytestconfig.cache.mkdir("vocabulary") / f"{scope}-{key}"
        with FileLock(file.with_suffix(".lock")):
            if not file.exists():
                write_atomically(file, public_vocabulary(scope).to_item().to_bytes())
        return Vocabulary.from_item(Item.read(file))

    with mock.patch.object(vocabulary, "public_vocabulary", kept):
        yield
