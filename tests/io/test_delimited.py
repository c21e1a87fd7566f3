"""A table as people save it reads as the clean one does, or says why not."""

import csv
import gzip
import json
import random
import zipfile
from io import BytesIO, StringIO

import pytest

import nonself

NAMES = ["id", "firm", "sales", "staff"]
FIRMS = ["Müller", 'The "Best", Inc.', "Café; Bar", "two\nlines", "£ shop"]
ROWS = [[f"{n:04}", FIRMS[n % 5], round(n * 137.25 - 2000.1, 2), n * 40 + 1] for n in range(160)]
CLEAN = dict(zip(NAMES, map(list, zip(*ROWS, strict=True)), strict=True))
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
TOTALS = ["Total", "", round(sum(CLEAN["sales"]), 2), sum(CLEAN["staff"])]


def spelled(rows=ROWS, above=(), below=(), number=str, names=NAMES, **dialect):
    text = StringIO()
    rows = [[cell if isinstance(cell, str) else number(cell) for cell in row] for row in rows]
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows([*above, names, *rows, *below])
    return text.getvalue()


def zipped(members):
    content = BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return content.getvalue()


def german(number):
    return f"{number:,}".translate(str.maketrans(".,", ",."))


FORMS = {
    "clean": spelled(),
    "tabs": spelled(delimiter="\t"),
    "bars": spelled(delimiter="|"),
    "semicolons": spelled(delimiter=";"),
    "decimal commas": spelled(delimiter=";", number=lambda n: str(n).replace(".", ",")),
    "quoted decimal commas": spelled(number=lambda n: str(n).replace(".", ",")),
    "thousands points": spelled(delimiter=";", number=german),
    "thousands spaces": spelled(delimiter=";", number=lambda n: german(n).replace(".", "\xa0")),
    "thousands commas": spelled(number="{:,}".format),
    "brackets": spelled(number=lambda n: f"({-n:,})" if n < 0 else f"{n:,}"),
    "dollars": spelled(number=lambda n: f"{'-' * (n < 0)}${abs(n):,}"),
    "euros": spelled(delimiter=";", number=lambda n: f"{german(n)} €"),
    "all quoted": spelled(quoting=csv.QUOTE_ALL),
    "stray spaces": spelled(number=" {} ".format, names=[f" {name} " for name in NAMES]),
    "windows lines": spelled(lineterminator="\r\n"),
    "old mac lines": spelled().replace("\n", "\r"),
    "doubled returns": spelled(lineterminator="\r\r\n"),
    "no last line end": spelled().rstrip(),
    "title": spelled(above=[["Annual report, 2024"], []]),
    "padded title": spelled(above=[["Annual report", "", "", ""], [""] * 4]),
    "export details": spelled(above=[["Date:", "2024-03-01"], ["Rows:", "160"], []]),
    "group names": spelled(above=[["Who", "", "Figures", ""]]),
    "sep line": "sep=;\n" + spelled(delimiter=";"),
    "units": spelled([["", "", "EUR", "people"], *ROWS]),
    "one unit": spelled([["", "", "$", ""], *ROWS]),
    "empty rows": spelled([*ROWS[:70], [], [""] * 4, ["  "], *ROWS[70:]], below=[[], [""] * 4]),
    "repeated header": spelled([*ROWS[:130], NAMES, *ROWS[130:]]),
    "totals": spelled(below=[TOTALS]),
    "footer": spelled(below=[[], ["Source: our books"], ["* unaudited"]]),
    "margins": spelled([["", *row, ""] for row in ROWS], names=["", *NAMES, ""]),
    "gzip": gzip.compress(spelled().encode(), mtime=0),
    "combining accents": spelled().replace("ü", "u\u0308"),
    **{name: spelled().encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le")},
    "ctrl-z": spelled() + "\x1a",
    "logger": spelled(
        [["", "", "EUR", "1/s"], ["", "", "", "Smp"], *ROWS],
        above=[["TOA5", "Hill", "CR1000", "Std.32", "CPU:a.CR1", "Hourly"]],
    ),
    "header at the end": spelled(below=[NAMES, ["", "", "Board", "Disk"]]),
    "cut line": spelled() + "0160,Müller,12",
    "cut quote": spelled() + '0160,"The ""Be',
    "cut letter": (spelled() + "0160,Mü").encode()[:-1],
    "json lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "json array": json.dumps(RECORDS, indent=1),
    "json in a wrapper": json.dumps({"count": 160, "data": RECORDS}),
    "zip": zipped({"data/a.csv": spelled(), "README.txt": "Hi", "__MACOSX/._a.csv": "x"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_table(read, form):
    assert read(FORMS[form]) == CLEAN


@pytest.mark.parametrize("numbers", [None, ["SALES", "staff"]])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_table_in_many_blocks(read, small_chunks, form, numbers):
    assert read(FORMS[form], numbers=numbers) == CLEAN


@pytest.mark.parametrize("form", ["title", "units", "totals", "footer", "cut line", "cut quote"])
def test_rows_left_out_are_told(read, notes, form):
    read(FORMS[form])
    assert len(notes) == 1 and "skipped" in notes[0]


def test_a_firm_named_total_is_data(read):
    assert read("firm,sales\nShell,5\nBP,7\nTotal,9\n")["firm"] == ["Shell", "BP", "Total"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2\n3,4\n", {"column_1": [1, 3], "column_2": [2, 4]}),
        ("firm,2021,2022\nA,1.5,2\n", {"firm": ["A"], "2021": [1.5], "2022": [2]}),
        (",a\n0,5\n1,6\n", {"Unnamed: 0": [0, 1], "a": [5, 6]}),
        ("name,city\nAl,Rome\n", {"name": ["Al"], "city": ["Rome"]}),
        ("level\n1.5\n\n2\n", {"level": [1.5, 2]}),
        ("a,b\n", {"a": [], "b": []}),
        ("| a | b |\n|---|---|\n| 1 | 2 |\n", {"a": [1], "b": [2]}),
        ("*,b\n1,x\n", {"*": [1], "b": ["x"]}),
        ('a,b\n1,5" nail\n2,tack\n', {"a": [1, 2], "b": ['5" nail', "tack"]}),
        ("a, kg;b, m\n" + "1,5;2,5\n" * 20, {"a, kg": [1.5] * 20, "b, m": [2.5] * 20}),
        (
            "id,ranking\n1,a;b;c;d;\n2,b;a;c;d;\n",
            {"id": [1, 2], "ranking": ["a;b;c;d;", "b;a;c;d;"]},
        ),
        ("Poll\n\nid,to\n" + "1,a|b|c\n" * 9, {"id": [1] * 9, "to": ["a|b|c"] * 9}),
        ("a\tb\n" + "12,345,678\t1,000,000\n" * 9, {"a": [12345678] * 9, "b": [10**6] * 9}),
        ("level\n1,5\n2,25\n3,5\n", {"level": [1.5, 2.25, 3.5]}),
        ("a,b,a,a\n1,2,3,4\na,b,a,a\n", {"a": [1], "b": [2], "a (2)": [3], "a (3)": [4]}),
        ("  a   b\n 1.5  -2\n10.5 \t3 \n", {"a": [1.5, 10.5], "b": [-2, 3]}),
        ("Run 7 of the day\n\n# a b\n1 2\n3 4\n", {"a": [1, 3], "b": [2, 4]}),
        ("a b\n1,5 2,5\n3,5 4,5\n", {"a": [1.5, 3.5], "b": [2.5, 4.5]}),
        ('"who" "x"\n"Al  B" 1\n"Cy" 2\n', {"who": ["Al  B", "Cy"], "x": [1, 2]}),
        ("full name\nAl Bo\nCy Do\n", {"full name": ["Al Bo", "Cy Do"]}),
        ("net weight\n12 kg\n13 kg\n", {"net weight": [12, 13]}),
        ('{"a": {"b": 1}}\n{"c": [1], "a": {"b": 2}}\n{"a', {"a.b": [1, 2], "c": [None, "[1]"]}),
    ],
)
def test_layouts(read, text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n1,2\n3\n4,5\n", "row 3 has 1 cell"),
        ("a,b\n1,2\n3,4\n5\n", "row 4 has 1 cell"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3 has 3 cells"),
        ('a,b\n1,2\n3,"x\n4,y\n', "row 3 opens a quote"),
        ("^a$,b\nx,2\n", "cannot be named"),
        ('{"a": 1}\n{"a": }\n{"a": 3}\n', "line 2 is not JSON"),
        ('{\n"a": {"b": 1}}', "holds no table"),
        ('[{"a": ' + "[" * 100_000, "nested too deeply"),
        (zipped({"a.csv": "a", "b.csv": "b"}), "holds 2 tables"),
        ("<html><table></table></html>", "HTML"),
        (b"%PDF-1.4\n\x00\x01\x02", "not a text file"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "damaged"),
        (FORMS["gzip"][:-20], "gzip file is cut short"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_is_named_with_its_cause(refusal, content, cause):
    message = refusal(content)
    assert "table.csv" in message and cause in message and "\n" not in message


@pytest.mark.parametrize(
    ("encoding", "cells"),
    [
        ("cp1250", ["Łódź", "Kraków", "Gdańsk", "Poznań"]),
        ("cp1251", ["Москва", "Казань"]),
        ("cp1252", ["Köln", "Gießen", "£ shop"]),
        ("cp1252", ["°C", "€ a day"]),
        ("shift_jis", ["東京", "大阪", "さいたま"]),
        ("mac_roman", ["München", "Düsseldorf", "Gießen"]),
        ("cp850", ["Orléans", "Besançon", "Nîmes"]),
    ],
)
def test_a_code_page_is_found_and_told(read, notes, encoding, cells):
    text = "n,place\n" + "".join(f"{n / 7},{cell}\n" for n, cell in enumerate(cells * 50))
    assert read(text.encode(encoding))["place"] == cells * 50
    assert "--encoding" in notes[0]


def test_what_stays_in_doubt_can_be_given(read, refusal):
    # Its words are all Hungarian as well, and in that code page £ is Ł.
    assert read(spelled().encode("cp1252"), encoding="cp1252") == CLEAN
    assert read("a,b\nCafé Müller,£12.50\n".encode("cp1252"))["b"] == [12.5]
    assert read("a:b,c\n1:x,y\n", separator=":") == {"a": [1], "b,c": ["x,y"]}
    assert read("a\tb,c\n1\tx,y\n", separator="tab") == {"a": [1], "b,c": ["x,y"]}
    assert "no encoding" in refusal("a\n1\n", encoding="klingon")
    assert "one character" in refusal("a\n1\n", separator="::")


# A padding of 1 cuts the letter's two bytes between two chunks.
@pytest.mark.parametrize(("encoding", "padding"), [("utf-8", 1), ("utf-8", 9), ("cp1252", 9)])
def test_a_first_accent_far_down_is_read_right(read, small_chunks, encoding, padding):
    text = "a,b\n" + "1,x\n" * 123 + f"2,{'y' * padding}é\n"
    assert read(text.encode(encoding))["b"][-1] == "y" * padding + "é"


def test_mixed_encodings_are_refused(refusal, small_chunks):
    assert "encoding" in refusal(spelled().encode() + "7,Müller,1,2\n".encode("cp1252"))


@pytest.mark.parametrize("seed", range(15))
def test_awkward_text_reads_as_the_csv_module_wrote_it(read, small_chunks, seed):
    rng = random.Random(seed)
    cells = ["x" + "".join(rng.choices('ab,;" \né', k=rng.randrange(9))) + "y" for _ in range(300)]
    rows = [[str(n), cell, n / 8] for n, cell in enumerate(cells)]
    found = read(spelled(rows, names=["n", "text", "share"]))
    assert found == {"n": list(range(300)), "text": cells, "share": [n / 8 for n in range(300)]}


def test_polars_and_the_csv_module_agree_on_damaged_tables(read, small_chunks, monkeypatch):
    def outcome(content):
        try:
            return read(content, separator=",")
        except nonself.InputError as error:
            return str(error)

    rng, n_refused = random.Random(0), 0
    for _ in range(30):
        rows = [[n, n / 8, rng.choice(["a", "b,c", "d\ne", ""]), n % 3 or ""] for n in range(70)]
        lines = spelled(rows, names=list("wxyz")).split("\n")
        for at in rng.sample(range(50, len(lines)), 2):
            cut = rng.randrange(len(lines[at]) + 1)
            added = rng.choice(["", ",", '"', "\n", "0", " ", "\n\n", '""'])
            lines[at] = lines[at][:cut] + added + lines[at][cut + rng.choice([0, 0, 1, 2]) :]
        fast = outcome("\n".join(lines))
        with monkeypatch.context() as patch:
            patch.setattr("nonself.io.delimited.parse_regular", lambda *_: None)
            assert fast == outcome("\n".join(lines))
        n_refused += isinstance(fast, str)
    assert 0 < n_refused < 30


def test_a_damaged_table_reads_or_gives_our_error(read):
    rng, n_refused = random.Random(0), 0
    for _ in range(150):
        content = bytearray(spelled(ROWS[:8]).encode())
        for _ in range(rng.randint(1, 5)):
            at = rng.randrange(len(content))
            content[at : at + rng.choice([0, 1, 30])] = rng.choices(b',;"\n\r\0\xff-.1e ', k=2)
        try:
            read(bytes(content))
        except nonself.InputError:
            n_refused += 1
    assert 0 < n_refused < 150
