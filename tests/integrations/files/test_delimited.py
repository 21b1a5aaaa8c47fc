"""CSV as people save it: its dialect and types are found, and a doubt is named."""

import datetime as dt
import json

import pytest

import sqlvec
from sqlvec.integrations.files import delimited
from sqlvec.repl.cli import main
from tests.integrations.files import rows, types

CLEAN = """id,name,price,day,ok,v
1,Zoë,1234.5,2024-01-31,true,"[0.5,1]"
2,"a, b",3.25,2024-02-03,false,"[2,3]"
3,Bob,,2023-12-25,true,"[4,5]"
"""


SEMICOLONS = CLEAN.replace(",", ";").replace("a; b", "a, b").replace("5;1]", "5,1]")
SEMICOLONS = SEMICOLONS.replace("2;3]", "2,3]").replace("4;5]", "4,5]")


def with_dates(spelling):
    text = CLEAN
    for day in (dt.date(2024, 1, 31), dt.date(2024, 2, 3), dt.date(2023, 12, 25)):
        text = text.replace(day.isoformat(), day.strftime(spelling))
    return text


RESAVED = {
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "Excel's sep": "sep=;\n" + SEMICOLONS,
    "capitals": CLEAN.replace("id,name", "ID , Name").replace("true", "TRUE"),
    "empty rows": "\n" + CLEAN.replace("\n2", "\n\n  \n,,,,,\n2") + ",,,,,\n\n",
    "title": "Sales, by day\n\n" + CLEAN,
    "padded title": "Report;;;;;\nExported:;2024-03-01;;;;\n;;;;;\n" + SEMICOLONS,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaces": SEMICOLONS.replace(";", "; ").replace("Bob", "Bob "),
    "all quoted": '"id","name","price","day","ok","v"\n'
    + CLEAN.partition("\n")[2].replace("3,Bob,,", '"3","Bob","",'),
    "decimal comma": SEMICOLONS.replace("1234.5", "1.234,5").replace("3.25", "3,25"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "exponent": CLEAN.replace("1234.5", "1.2345E+03"),
    "n/a": CLEAN.replace("Bob,", "Bob,n/a"),
    "numpy": CLEAN.replace('"[0.5,1]"', '"[ 0.5\n  1. ]"')
    .replace("[2,3]", "array([2., 3.], dtype=float32)")
    .replace("[4,5]", "[np.float32(4.0), np.float32(5.0)]"),
    **{
        spelling: with_dates(spelling)
        for spelling in (
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%Y/%m/%d",
            "%d-%b-%y",
            "%d %b %Y",
            '"%B %d, %Y"',
        )
    },
}


@pytest.mark.parametrize("name", RESAVED)
def test_a_resaved_file_gives_the_clean_table(db, load, name):
    assert load(RESAVED[name]).columns == {
        "id": "bigint",
        "name": "text",
        "price": "double precision",
        "day": "date",
        "ok": "boolean",
        "v": "vector(2)",
    }
    assert rows(db) == [
        ("1", "Zoë", "1234.5", "2024-01-31", "t", "[0.5,1]"),
        ("2", "a, b", "3.25", "2024-02-03", "f", "[2,3]"),
        ("3", "Bob", None, "2023-12-25", "t", "[4,5]"),
    ]


@pytest.mark.parametrize(
    ("values", "type"),
    [
        (["1", "007"], "text"),
        (["+4912345"], "text"),
        (["2310009E13"], "text"),
        (["１２"], "text"),
        (["1", "9223372036854775808"], "numeric"),
        (["1.5", "9007199254740993"], "numeric"),
        (["1.1", "1.10"], "numeric"),
        (["0.1234567890123456789"], "numeric"),
        (["1,2", "3,4"], "text"),
        (["NA", "DE"], "text"),
        (["2024-01-01 00:00:00.123456789"], "text"),
        (["[1] A footnote", "[2] Another"], "text"),
        (['{"a": 1}', "[true]"], "jsonb"),
        (["1"] * 9 + ["x"], "text"),
        (["x"] + ["1"] * 9, "text"),
    ],
)
def test_no_type_is_chosen_that_would_change_a_value(db, load, monkeypatch, values, type):
    monkeypatch.setattr(delimited, "BATCH_ROWS", 2)
    cells = (value.replace('"', '""') for value in values)
    assert load("a,b\n" + "".join(f'"{cell}",x\n' for cell in cells)).columns["a"] == type
    assert [row[0] for row in rows(db)] == values


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        ("d\n01/02/2024", 'line 2, column "d".*day or its month', {"dates": "dmy"}, "2024-02-01"),
        ("n;m\n1.234;x", "line 2.*decimals or thousands", {"decimal": ","}, "1234"),
        ("1,a\n2,b", "line 1.*not like a header", {"header": 0}, "1"),
        ("Al,30\nBo,41", "line 1.*not like a header", {"header": 0}, "Al"),
        ("Al,1990\nBo,1985", "line 1.*not like a header", {"header": 0}, "Al"),
        ("007,a\n008,b", "line 1.*not like a header", {"header": 0}, "007"),
        ("1 2 3\n4 5 6", "(?s)line 1.*spaces", {"header": 0, "delimiter": " "}, "1"),
        ("the 0.1 0.2\nof 0.3 0.4", "(?s)line 1.*spaces", {"header": 0, "delimiter": " "}, "the"),
        ('a\tb\n"x\t1\ny\t2\nz"\t3', "line 2.*closes on line 4", {"quotes": False}, '"x'),
        ('a,b\nx,"y\nz,w"', "line 2.*closes on line 3", {"quotes": True}, "x"),
        ("a,b\nx", 'line 2, column "b"', {"pad": True}, "x"),
        ("My notes\n\nbody\nx", "a title or a header", {"header": 3}, "x"),
        ("body\nHello, all\nGood, bad\nUp, down", "line 1.*fewer names", {"header": 2}, "Good"),
        ("text,\nfoo,bar\nbaz,qux", "line 1.*fewer names", {"header": 1}, "foo"),
        ("Notes, May\nid,body\n1,x\n2,y", "line 2.*second header", {"header": 2}, "1"),
        ("a,b\nkg,m\n1,2\n3,4", "line 2.*second header", {"skip": [2]}, "1"),
        ("a,b\nx,1\ny,2\nTotal,3", "line 4.*totals", {"skip": [4]}, "x"),
        ("a\né".encode("cp1252"), "line 2.*0xe9", {"encoding": "cp1252"}, "é"),
        ("a\né".encode("utf-16"), "utf-16", {"encoding": "utf-16"}, "é"),
        ('a\tb\n"x" y\t1', "line 2.*closing quote", {"quotes": False}, '"x" y'),
        ('v\n"[0.5,1]"\n"[1]"', "line 3.*dimensions", {"types": {"V": "real[]"}}, "{0.5,1}"),
    ],
)
def test_a_doubt_is_named_and_an_option_settles_it(db, load, content, message, options, expected):
    with pytest.raises(sqlvec.Error, match=message):
        load(content)
    load(content, **options)
    assert rows(db)[0][0] == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('9,x,"[0.1 0.2 ... 0.9]"', 'line 8, column "v": the vector is cut short'),
        ('9,x,"[1,2,3]"', 'line 8, column "v": expected 2 dimensions, not 3'),
        ('9,x,"[1,nan]"', 'line 8, column "v": NaN'),
        ("9,x,oops", 'line 8, column "v": invalid input'),
        ("9,x", 'line 8, column "v": no value'),
        ('9,x,"[1,2]",more', 'line 8: "more" is past the last column'),
        ('9,x\0,"[1,2]"', 'line 8, column "body".*NUL'),
        ('9,"x', "line 8: a quote is never closed"),
    ],
)
def test_a_bad_row_is_named_and_nothing_changes(db, load, monkeypatch, row, message):
    monkeypatch.setattr(delimited, "BATCH_ROWS", 2)
    good = "id,body,v\n" + '1,"two\nlines","[0.5,2]"\n' * 3
    if replace := "nan" in row:
        load(good)
    with pytest.raises(sqlvec.Error, match=message):
        load(good + row + "\n", replace=replace)
    if replace:
        assert len(rows(db)) == 3
    else:
        assert db.execute("SELECT to_regclass('t')").fetchone() == (None,)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("a\n1\n2\n#DIV/0!", '"#DIV/0!" on line 4 is not a number'),
        ("a\n$5", "has a unit"),
        ('a\n"1,5"', "--decimal"),
        ("a\n1\nn/a", "became NULL"),
        ("a\n x", "Spaces"),
        ("a\ne\u0301", "NFC"),
        ("# Source: a survey\nbody\nx", "header is on line 2"),
        ("Notes\nname,city\nAl,Rome", "header is on line 2"),
        ("born\n31/01/45", "1970 to 2069"),
        ("a\n'=x", "Apostrophes"),
        ("day\n45306", "serial dates"),
        ("Title\n\na,b\n1,2", "header is on line 3"),
    ],
)
def test_what_the_user_would_not_expect_is_noted(load, content, note):
    assert note in load(content).notes[0]


@pytest.mark.parametrize(
    "content",
    [
        "country,2019,2020\nNO,5,6",
        "country,2024\nNO,5",
        "word,0,1,2\nthe,0.5,0.25,1",
        'id,body\n1,"Dear Al\nWell, thanks"',
        'name,body\nAl,"Dear Al\nWell, thanks"',
    ],
)
def test_numbered_headings_and_texts_of_several_lines_raise_no_doubt(load, content):
    assert load(content).rows == 1


def test_repeated_options_all_count(path, tmp_path, capsys):
    sqlvec.register_model("letters in all", lambda texts: [[len(text)] for text in texts])
    (file := tmp_path / "t.csv").write_text("a,b,title,body\n1,1,x,yy\nno\n1,2,xxx,y\nno\n")
    options = "--key a --key b --embed title --embed body --skip 3 --skip 5 --no-index"
    command = ["import", path, "t", str(file), "--model", "letters in all", *options.split()]
    assert [main(command), main(command), main([*command, "--model", "other"])] == [0, 0, 1]
    with sqlvec.connect(path) as db:
        sql = "SELECT b, title_embedding::text, body_embedding::text FROM t ORDER BY b"
        assert db.execute(sql).fetchall() == [(1, "[1]", "[2]"), (2, "[3]", "[1]")]
        assert len(types(db)) == 6


def test_serial_dates_on_request(db, load):
    load("a,b\n45306,45325.7500578704", types={"a": "date", "b": "timestamp"})
    assert rows(db) == [("2024-01-15", "2024-02-03 18:00:05")]


def test_names_stay_text(db, load, tmp_path):
    table, heading = 'x"; DROP TABLE kept; -- %s ?', "a\" int); -- '?"
    db.execute("CREATE TABLE kept ()")
    content = json.dumps({heading: 1, "select": "y", "$1": [0.5, 1]})
    for _ in range(2):
        imported = load(content, "jsonl", table, key=heading)
    assert list(imported.columns) == [heading, "select", "$1"]
    assert db.execute(imported.query).fetchall() == [(1, "y")]
    assert sqlvec.export_file(db, table, tmp_path / "it's.csv").rows == 1
    with pytest.raises(sqlvec.ProgrammingError):
        load("a\n1", types={"a": "int); DROP TABLE kept; --"})
    assert rows(db, "kept") == []
    assert list(load("Xmin\n1", table="boxes").columns) == ["xmin_"]
    assert load("a\n1", table="Public.Notes").table == "public.notes"


@pytest.mark.parametrize("option", [{"header": "1"}, {"skip": "2"}, {"key": 1}, {"types": ["a"]}])
def test_an_option_of_the_wrong_type_is_named(load, option):
    with pytest.raises(sqlvec.Error, match=f"wrong type.*{next(iter(option))}"):
        load("a\n1", **option)
