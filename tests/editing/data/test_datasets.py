import hashlib
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from knowsweep.errors import InputError
from knowsweep_editing.data.datasets import SAMPLE, DatasetSettings, load_split
from knowsweep_editing.data.reader import read_cases

ROW = {"prompt": "What does Ménière's cause?", "subject": "Ménière's", "target_new": "None"}


def rows(count):
    return [
        {"prompt": f"question {number // 2}", "target_new": f"answer {number}"} for number in range(count)
    ]


def prompts(path, split, searching=False):
    cases = load_split(DatasetSettings(name="own", path=path, hold_out=["test"] * searching), split).cases
    return [case.request.prompt.text for case in cases]


def test_the_probes_of_medcf_and_medfe(write_rows):
    row = ROW | {"rephrase_prompt": " again \n", "subject_type": "Medicine", "ground_truth": "vertigo"}
    for prefix in ("target", "mapping", "struc", "tokenSem", "topic"):
        row |= {f"locality_{prefix}_prompt": prefix, f"locality_{prefix}_ground_truth": prefix.upper()}
    (case,) = read_cases(write_rows([row]))
    assert {probe.metric: (probe.prompt.text, probe.continuation) for probe in case.probes} == {
        "efficacy": (ROW["prompt"], "None"),
        "generality": ("again", "None"),
        "locality_td": ("target", "TARGET"),
        "locality_em": ("mapping", "MAPPING"),
        "locality_ss": ("struc", "STRUC"),
        "locality_ts": ("tokenSem", "TOKENSEM"),
        "locality_ct": ("topic", "TOPIC"),
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(tmp_path, write_rows, encoding):
    typed = {
        " Prompt": ROW["prompt"] + " ",
        "SUBJECT": ROW["subject"],
        "Target New": "None",
        "rephrase_prompt": "",
    }
    text = json.dumps([typed, {}, None, {"prompt": " "}], indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "saved.json").write_bytes(text.encode(encoding))
    assert [case.probes for case in read_cases(tmp_path / "saved.json")] == [
        read_cases(write_rows([ROW]))[0].probes
    ]


def test_a_number_stays_as_typed(tmp_path):
    (tmp_path / "dose.json").write_text('[{"prompt": "Dose?", "target_new": 0.50}]')
    assert read_cases(tmp_path / "dose.json")[0].request.target == "0.50"


def test_every_bad_row_is_listed_with_file_row_and_field(write_rows):
    bad = [
        {"prompt": "p"},
        ROW | {"subject": "gout"},
        ROW | {"target_new": ["a"]},
        ROW | {"locality_topic_prompt": "p"},
        ROW | {"subjcet": "x"},
        ROW | {"Prompt": ROW["prompt"]},
        ROW | {"target_new": "x" * 20_001},
        "text",
    ]
    path = write_rows([ROW, *bad])
    with pytest.raises(InputError) as error:
        read_cases(path)
    assert str(error.value).replace(f"{path}, ", "").splitlines() == [
        "row 2, field target_new: missing or empty",
        "row 3, field subject: does not occur in prompt",
        "row 4, field target_new: must be text",
        "row 5, field locality_topic_ground_truth: missing or empty",
        "row 6, field subjcet: unknown. Did you mean subject?",
        "row 7, field Prompt: given twice",
        "row 8, field target_new: over the limit of 20000 characters",
        "row 9, not an object with fields",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[{", "line 1"),
        (b"{}", "no cases"),
        (b"[]", "no cases"),
        (b"[" * 10**5, "JSON"),
        (b'["\xe9"]', "UTF-8"),
    ],
    ids=["torn", "object", "empty", "deep", "latin-1"],
)
def test_an_unreadable_file(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_cases(tmp_path / "bad.json")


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
    threading.Thread(target=server.serve_forever).start()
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
