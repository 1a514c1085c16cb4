import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from knowsweep.errors import InputError
from knowsweep_editing.data.datasets import SAMPLE, DatasetSettings, load_split


def rows(count):
    return [
        {"prompt": f"question {number // 2}", "target_new": f"answer {number}"} for number in range(count)
    ]


def prompts(path, split, searching=False):
    cases = load_split(DatasetSettings(name="own", path=path, hold_out=["test"] * searching), split).cases
    return [case.request.prompt.text for case in cases]


def test_the_shuffle_is_fixed_whatever_the_order_of_the_file(write_rows):
    shuffled = prompts(write_rows(rows(40)), "valid")
    assert shuffled == prompts(write_rows(rows(40)[::-1]), "valid")
    assert shuffled != [row["prompt"] for row in rows(40)]
    assert len(shuffled) == 40


def test_a_search_cuts_one_file_by_prompt(write_rows):
    path = write_rows(rows(400))
    train, valid, test = (prompts(path, split, searching=True) for split in ("train", "valid", "test"))
    assert len(train + valid + test) == 400
    assert len(set(train)) + len(set(valid)) + len(set(test)) == 200
    assert 50 < len(valid) < 110


def test_a_missing_split_is_cut_from_another(write_rows):
    folder = write_rows(rows(100), "Test.JSON").parent
    assert len(prompts(folder, "test")) == 100
    valid, test = (prompts(folder, split, searching=True) for split in ("valid", "test"))
    assert len(valid + test) == 100
    assert not set(valid) & set(test)


def test_a_trained_editor_gets_a_train_split_that_it_is_not_scored_on(write_rows, tmp_path):
    for name in ("valid", "test"):
        write_rows([{"prompt": f"{name} {n}?", "target": "t"} for n in range(40)], f"{name}.json")
    dataset = DatasetSettings(name="own", path=tmp_path)
    train, valid, test = (
        {case.request.prompt.text for case in load_split(dataset.holding_out("train"), name).cases}
        for name in ("train", "valid", "test")
    )
    assert (len(train) + len(valid), len(train | valid), len(test)) == (40, 40, 40)
    assert len(train) > len(valid) > 0
    assert len(load_split(dataset.holding_out("test"), "valid").cases) == 40


def test_downloads_are_checked(tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=SAMPLE))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    checksums = {"valid": hashlib.sha256((SAMPLE / "valid.json").read_bytes()).hexdigest(), "test": "0" * 64}
    dataset = DatasetSettings(
        name="served", url=f"http://127.0.0.1:{server.server_port}", checksums=checksums
    )
    try:
        assert len(load_split(dataset, "valid").cases) == 8
        with pytest.raises(InputError, match="does not match"):
            load_split(dataset, "test")
        with pytest.raises(InputError, match=r"404(.|\n)*dataset\.path"):
            load_split(dataset.model_copy(update={"url": f"{dataset.url}/gone"}), "train")
    finally:
        server.shutdown()
        server.server_close()
    assert len(load_split(dataset, "valid").cases) == 8
