"""What goes wrong in a file of any kind of row, as people type, join and pack it."""

import gzip
from compression import zstd

import openpyxl
import pyarrow
import pytest
from pyarrow.parquet import write_table

from knowsweep.errors import InputError
from knowsweep.io.fields import parse_rows
from knowsweep.io.rows import read_rows


def numbered(path, **options):
    rows = read_rows(path, lambda names: {"q", "a"} <= set(names), "q and a", **options)
    return parse_rows(path, rows, lambda fields: (fields.text("q"), fields.text("a")))


def read(path):
    return list(numbered(path).values())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('q\ta\n"one\tx\ntwo\ty\nsize 3"\tz', "row 2, has a quotation mark"),
        ('q\ta\tnote\none\t"x\ntwo\ty\nthree\t5"', "row 2, has a quotation mark"),
        ('q,a\n"one,x\ntwo,y\nsize 3",z', "row 2, has a quotation mark"),
        ("q,a,note\nIf so, why?,x", "row 2, seems to be cut"),
        ("q,a,note\none,x,\nIf so, why?,x", "row 3, seems to be cut"),
        ('q,a,note\n"one, two",x\nIf so, why?,x', "row 3, seems to be cut"),
        ("q,a,note\none,x\nDose?,1,000 mg", "row 3, seems to be cut"),
        ("q,a,note\none,x,\nIs 1,2-diol safe?,x,", "row 3, has more cells"),
    ],
)
def test_a_slip_that_leaves_a_table_well_formed_is_refused(content, message, write):
    with pytest.raises(InputError, match=message):
        read(write("a.csv", content))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('q,a\n"If so, why\nnot?",x', [("If so, why\nnot?", "x")]),
        ('q\ta\n"Labs:\nNa\t140"\tx', [("Labs:\nNa\t140", "x")]),
        ('q, a, note\n"If so, why?", "x, y", z', [("If so, why?", "x, y")]),
        ("q,a,note\none, x,\nWhy?, y,z", [("one", "x"), ("Why?", "y")]),
        ("q,a,note\n" + "one, x\n" * 3, [("one", "x")] * 3),
        ("q,a,note\none,x,n,\ntwo,y,,", [("one", "x"), ("two", "y")]),
        ("q,a\none,x,\ntwo,y", [("one", "x"), ("two", "y")]),
        (
            '\ufeffq,a\none,x\n\ufeff"Q","A"\ntwo,y\nnote,a,q\nn,z,three',
            [("one", "x"), ("two", "y"), ("three", "z")],
        ),
    ],
)
def test_what_only_looks_like_a_slip_is_read(content, expected, write):
    assert read(write("a.csv", content)) == expected


def test_a_row_above_the_header_is_left_out_aloud(write, capsys):
    assert read(write("a.csv", "Title\none,x\nq,a\ntwo,y")) == [("two", "y")]
    assert "left out row 2." in capsys.readouterr().err


@pytest.mark.parametrize("content", ["X X\nX", "[X,X]\n\ufeff[X]", '{"data": [X,X,X]}'])
def test_every_json_object_has_its_own_number(content, write):
    assert list(numbered(write("a.json", content.replace("X", '{"q": "p", "a": "t"}')))) == [1, 2, 3]


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip.compress), ("zst", zstd.compress)])
@pytest.mark.parametrize(("name", "content"), [("a.csv", b"q,a\np,t"), ("a.jsonl", b'{"q": "p", "a": "t"}')])
def test_a_compressed_file_whole_and_torn(name, content, suffix, pack, tmp_path):
    (path := tmp_path / f"{name}.{suffix}").write_bytes(pack(content))
    assert read(path) == [("p", "t")]
    for broken in (pack(content)[:-5], content):
        path.write_bytes(broken)
        with pytest.raises(InputError, match="Cannot read"):
            read(path)


def test_a_workbook_is_read_as_it_is_shown(tmp_path, capsys):
    book = openpyxl.Workbook()
    for row in (["q", "a"], ["one_x000D_\ntwo", 0.00001], ["shared", 0.1 + 0.2], [None, "y"]):
        book.active.append(row)
    book.active.merge_cells("A3:A4")
    book.create_sheet("More").append(["three", "z"])
    book.save(path := tmp_path / "a.xlsx")
    assert read(path) == [("one\ntwo", "0.00001"), ("shared", "0.3"), ("shared", "y")]
    assert "and not More" in capsys.readouterr().err
    book.active["B2"] = "=1+1"
    book.save(path)
    with pytest.raises(InputError, match="row 2, field a: holds a formula"):
        read(path)


def test_parquet_numbers_are_spelt_plainly(tmp_path):
    columns = {"q": [7.0, 0.00001], "a": pyarrow.array([0.1, 2], "float32")}
    write_table(pyarrow.table(columns), path := tmp_path / "a.parquet")
    assert read(path) == [("7", "0.1"), ("0.00001", "2")]
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        read(path)


def test_only_a_reader_that_keeps_no_rows_passes_the_limit(write, monkeypatch):
    monkeypatch.setattr("knowsweep.io.rows.values.MAX_FILE_BYTES", 100)
    path = write("a.csv", "q,a\n" + "p,t\n" * 50)
    assert len(numbered(path, any_size=True)) == 50
    with pytest.raises(InputError, match="over the limit"):
        read(path)


def test_many_bad_rows_take_one_line(write):
    with pytest.raises(InputError) as raised:
        read(write("a.csv", "q,a\n" + "p,\n" * 2000))
    assert str(raised.value).splitlines() == [str(raised.value)]
    assert str(raised.value).endswith("11, 12 and 1,989 more)")
