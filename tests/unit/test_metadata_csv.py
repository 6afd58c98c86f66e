"""Parsing the CSV of `--metadata`."""

import csv
import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from notegram.errors import ReadError
from notegram.ingest import external_sort, metadata_join
from notegram.readers import spreadsheet

PLAIN = (
    "path,Title,Year,rating,plays,code,sacred\n"
    'songs/rêve.mxl,"Rêve, Op. 7",1878,4.5,1200,007,true\n'
    "b.abc,1812,,-0.25,35,120,FALSE\n"
)
EUROPEAN = (
    "PATH;TITLE;YEAR;rating;plays;code;sacred\r\n"
    ".\\songs\\rêve.mxl;Rêve, Op. 7;1878;4,5;1.200;007;TRUE\r\n"
    "./b.abc;1812;NA;-0,25;35;120;false\r\n"
)
EXPECTED = pa.table(
    {
        "path": ["b.abc", "songs/rêve.mxl"],
        "title": ["1812", "Rêve, Op. 7"],
        "year": pa.array([None, 1878], pa.int32()),
        "rating": [-0.25, 4.5],
        "plays": [35, 1200],
        "code": ["120", "007"],
        "sacred": [False, True],
    }
)
VARIANTS = {
    "plain": PLAIN.encode(),
    "byte order mark": PLAIN.encode("utf-8-sig"),
    "decimal commas": EUROPEAN.encode("cp1252"),
    "UTF-16 with tabs": EUROPEAN.replace(";", "\t").encode("utf-16"),
    "sep line": ("sep=|\n" + EUROPEAN.replace(";", "|")).encode(),
    "title row": ("My scores, 2020\n,,\n" + PLAIN).encode(),
    "blank rows": PLAIN.replace("\n", "\n\n ,,\n").encode(),
    "empty column": PLAIN.replace("\n", ",\n").encode(),
    "spaces after commas": PLAIN.replace(",", ", ").replace(",  Op", ", Op").encode(),
    "spaces before commas": PLAIN.replace('",', '" ,').replace("\nb", "\n\nb").encode(),
    "concatenated with byte order marks": PLAIN.encode("utf-8-sig") * 2,
    "UTF-16 without a byte order mark": PLAIN.encode("utf-16-le"),
    "ANSI escapes": PLAIN.replace("path", "\x1b[1mpath").replace("35", "35\x1b[0m").encode(),
    "NFD": PLAIN.replace("ê", "e\u0302").encode(),
    "CR line endings": PLAIN.replace("\n", "\r").rstrip().encode(),
    "concatenated": (PLAIN + PLAIN).encode(),
    "float years": PLAIN.replace("1878", "1878.0").encode(),
}


@pytest.fixture
def stage_csv(tmp_path):
    def stage_metadata(content, encoding=None):
        csv_path, parquet_path = tmp_path / "m.csv", tmp_path / "m.parquet"
        csv_path.write_bytes(content.encode() if isinstance(content, str) else content)
        metadata_join.stage_metadata(str(csv_path), str(parquet_path), encoding)
        return pq.read_table(parquet_path)

    return stage_metadata


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(spreadsheet, "_BATCH_CHARACTERS", 200)
    monkeypatch.setattr(external_sort, "_BUCKET_BYTES", 2000)
    monkeypatch.setattr(metadata_join, "_DETECTION_BLOCK_BYTES", 64)


@pytest.mark.parametrize("variant", VARIANTS)
def test_stage_metadata_gives_same_table_for_each_variant(stage_csv, variant):
    assert stage_csv(VARIANTS[variant]).equals(EXPECTED)


def test_stage_metadata_uses_mxl_as_key_when_header_has_both_keys(stage_csv):
    table = stage_csv(
        "path,mxl,subset:deduplicated,n_notes,genres\n"
        "./data/1/a.json,./mxl/1/a.mxl,True,12,NA\n"
        "./data/1/b.json,NA,False,3,folk\n"
        "./data/1/c.json,./mxl/1/c.mxl,False,NA,NA\n"
    )
    assert table.to_pydict() == {
        "path": ["mxl/1/a.mxl", "mxl/1/c.mxl", None],
        "csv_path": ["./data/1/a.json", "./data/1/c.json", None],
        "subset:deduplicated": [True, False, None],
        "n_notes": [12, None, None],
        "genres": [None, None, None],
    }


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "2"], [1.234, 2.0]),
        (['"1,234,567"', "2"], [1_234_567, 2]),
        (['"1,5"', "2"], [1.5, 2.0]),
        (["1e-05", ".5"], [1e-05, 0.5]),
        (["4.50", "3.25"], [4.5, 3.25]),
        (["4.0", "3.25"], [4.0, 3.25]),
        (["18.1", "18.10"], ["18.1", "18.10"]),
        (["18.2", "18.10"], ["18.2", "18.10"]),
        (['"18,1"', '"18,10"'], ["18,1", "18,10"]),
        (["9007199254740993", "0.5"], ["9007199254740993", "0.5"]),
        (["12e45", "1"], ["12e45", "1"]),
        (["1" * 20, "1"], ["1" * 20, "1"]),
        (["1", "Op. 2"], ["1", "Op. 2"]),
        (['"two\nlines, a comma"', '"\nx\n"'], ["two\nlines, a comma", "x"]),
        (['"""Trout"" Quintet"', 'The "Eroica"'], ['"Trout" Quintet', 'The "Eroica"']),
    ],
)
def test_stage_metadata_infers_lossless_column_type(stage_csv, cells, expected):
    values = stage_csv(f"path,x\na,{cells[0]}\nb,{cells[1]}\n")["x"].to_pylist()
    assert repr(values) == repr(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("path\na\n", {"path": ["a"]}),
        ("path,x,y\na,1\nb,2,3\n", {"path": ["a", "b"], "x": [1, 2], "y": [None, 3]}),
        ("path;Name, given\na;Bach, J.\n", {"path": ["a"], "Name, given": ["Bach, J."]}),
        ("path,a;b;c\na,x\n", {"path": ["a"], "a;b;c": ["x"]}),
        (",path,source\n0,a,x\n", {"path": ["a"], "column_1": [0], "user_source": ["x"]}),
    ],
)
def test_stage_metadata_accepts_irregular_shapes(stage_csv, text, expected):
    assert stage_csv(text).to_pydict() == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("(5)", "m.csv: line 4: '(5)' in column 'x' is not a number, so the column is text"),
        ("18.10", "m.csv: column 'x' is text, since conversion to numbers would drop digits"),
        ("007", "None"),
    ],
)
def test_stage_metadata_warns_when_numeric_column_becomes_text(tmp_path, cell, expected):
    (tmp_path / "m.csv").write_text(f"path,x,name\na,1,Air\nb,2.5,1812\nc,{cell},Reel\n")
    warning = metadata_join.stage_metadata(str(tmp_path / "m.csv"), str(tmp_path / "m.parquet"))
    assert str(warning).startswith(expected)


@pytest.mark.parametrize("file_encoding", ["cp1251", "utf-8", "utf-16"])
def test_stage_metadata_applies_encoding_option_unless_file_is_unicode(stage_csv, file_encoding):
    table = stage_csv("path,title\na,Ёж\n".encode(file_encoding), "cp1251")
    assert table["title"].to_pylist() == ["Ёж"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "m.csv: the file is empty"),
        ("PK\x03\x04", "workbook"),
        ("file,title\na,b\n", "no column is named 'mxl' or 'path'.*'file,title'"),
        ("path,title\n", "no row"),
        ("path,Tonic\na,Bb\nb,H\n", "line 3: invalid tonic 'H'.*rename the column"),
        ("path,mode\na,live\n", "line 2: invalid mode 'live'"),
        ("path,x,X\na,1,2\n", "2 columns named 'x'"),
        ("Songs\npath,year\na,1799\n\nb,c. 1800\n", "line 5: 'c. 1800' .* not a year"),
        ('path,x\na,"1\n2"\nb,1\n./a,3\n', "line 5: 'a' is also on line 2, with a different 'x'"),
        ("path,title\na,Rêve, Op. 7\n", "line 2: 3 cells under a header of 2"),
        ("path;plays\na;12\nb;1.234\n", "line 3: '1.234' .* decimal mark or a thousands"),
    ],
)
def test_stage_metadata_error_names_line_and_cause(stage_csv, text, message):
    with pytest.raises(ReadError, match=message):
        stage_csv(text)


@pytest.mark.parametrize(
    ("text", "line_number"),
    [
        ('path,title\na,"Rêve\nb,Lied\n', 2),
        ('path,title\na,"Trout" Quintet\nb,"Eroica\n', 2),
        ('path,title\na,Trout\nb,"Eroica', 3),
        ('path,title,composer\na,One,Bach\nb,Two,"\nc,Three,"\nd,Four,Handel\n', 3),
        ('path;composer;title\na;Bach;One\nb;";Two\nc;";Three\n', 3),
        ('path,title,composer,year\na,One,Bach\nb,Two, "\nc,Three, "\n', 3),
        ('path,composer,genre,era\na,Bach,hymn,late\nb,",",early\n', 3),
        ('path,title,size\na,"Eroica,7\nb,Trout,12"\n', 2),
    ],
)
def test_stage_metadata_rejects_malformed_quoting(stage_csv, text, line_number):
    with pytest.raises(ReadError, match=f"line {line_number}: a quote is not closed"):
        stage_csv(text)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("seed", range(5))
def test_stage_metadata_round_trips_csv_writer_output_in_many_batches(stage_csv, seed):
    generator = random.Random(seed)
    titles = ["Air", 'The "Trout"', "a, b", "x;y", "two\nlines", None]
    rows = [
        {"path": f"{index}.abc", "title": generator.choice(titles), "plays": index, "opus": "1.1"}
        for index in range(300)
    ]
    shuffled_rows = generator.sample(rows + rows[:20], 320)
    rows.append({"path": "last.abc", "title": "Rêverie à Noël", "plays": 0.5, "opus": "1.10"})
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=generator.choice(",;\t|"))
    writer.writeheader()
    writer.writerows([*shuffled_rows, rows[-1]])
    table = stage_csv(text.getvalue().encode("cp1252" if seed % 2 else "utf-8"))
    assert table.to_pylist() == sorted(rows, key=lambda row: row["path"])


@pytest.mark.usefixtures("small_batches")
def test_stage_metadata_reports_conflict_between_batches(stage_csv):
    rows = "".join(f"{index}.abc,1\n" for index in range(200))
    with pytest.raises(ReadError, match=r"line 202: '7\.abc' is also on line 9"):
        stage_csv(f"path,x\n{rows}7.abc,2\n")


@pytest.mark.usefixtures("small_batches")
def test_stage_metadata_rejects_mixed_encodings(stage_csv):
    data = ("path,title\n" + "a,Rêve\n" * 100).encode() + "b,Fauré\n".encode("cp1252")
    with pytest.raises(ReadError, match="b,Faur' is invalid in the encoding utf-8"):
        stage_csv(data)
