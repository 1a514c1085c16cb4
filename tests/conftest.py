import json
import os

import pytest
import torch

from tests.tiny import ARCHITECTURES, MODULE_MAPS, save_tiny_model, save_tiny_reader, save_tiny_teacher


def pytest_addoption(parser):
    parser.addoption("--real-gpus", action="store_true", help="run tests/devices on this machine's GPUs")


def pytest_configure(config):
    if not config.getoption("--real-gpus"):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    elif not torch.cuda.is_available():
        raise pytest.UsageError(f"--real-gpus: torch {torch.__version__} sees no GPU on this machine.")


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


@pytest.fixture(params=MODULE_MAPS)
def each_map(request, tiny_folders):
    return tiny_folders[request.param]


@pytest.fixture
def llama(tiny_folders):
    return tiny_folders["llama"]


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return save_tiny_reader("bert", tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def t5(tmp_path_factory):
    return save_tiny_reader("t5", tmp_path_factory.mktemp("t5"))


@pytest.fixture(scope="session")
def teacher(tmp_path_factory):
    return save_tiny_teacher(tmp_path_factory.mktemp("teacher"))


@pytest.fixture
def write(tmp_path):
    def write_text(name, text, encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write_text


@pytest.fixture
def write_rows(tmp_path):
    def write(rows, name="cases.json"):
        (tmp_path / name).write_text(json.dumps(rows))
        return tmp_path / name

    return write
