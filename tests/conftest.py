import json
import os

import pytest

from tests.tiny import ARCHITECTURES, save_tiny_model


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["KNOWSWEEP_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def tiny_folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    return {name: save_tiny_model(name, root / name) for name in ARCHITECTURES}


@pytest.fixture(params=ARCHITECTURES)
def any_folder(request, tiny_folders):
    return tiny_folders[request.param]


@pytest.fixture
def llama(tiny_folders):
    return tiny_folders["llama"]


@pytest.fixture
def write_rows(tmp_path):
    def write(rows, name="cases.json"):
        (tmp_path / name).write_text(json.dumps(rows))
        return tmp_path / name

    return write
