import datetime
import decimal
import gzip
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

import thetahat as th
from thetahat.data.tables.formats import read_table, table_of
from thetahat.data.tables.reading import Reading

HOURS = [450.5, 1150.25, 1600.0]
NAN = np.nan


@pytest.fixture
def read(tmp_path):
    def read(content=None, column=None, *, flags=False, **options):
        path = tmp_path / "table"
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = read_table(str(path), Reading(**options), [column] if column else [])
        found = table.column(column) if column else table.only_numeric_column()
        return found.flags() if flags else found.numbers()

    return read


@pytest.mark.parametrize("column", ["hours", None])
@pytest.mark.parametrize(
    "text",
    [
        "hours\n450.5\n1150.25\n1600\n",
        "hours\r450.5\r1150.25\r1600",
        "hours\r\n450,5\r\n1150,25\r\n1600\r\n\r\n",
        "hours\n450,5\n1 150,25\n1 600\n",
        "hours\n450.5\n1,150.25\n1,600\n",
        "site,hours\na,4.505E+02\nb,+1150.25\nc,1600.\n",
        "site;hours\na;450,5\nb;1.150,25\nc;1.600\n",
        "sep=;\nsite;hours\na, b;450,5\nb;1150,25\nc;1600\n",
        "site\thours\na b\t450,5\nb\t1150,25\nc\t1600\n",
        "site hours\na 450,5\nb 1150,25\nc 1600\n",
        "site|hours\na|450.5\nb|1'150.25\nc|1600\n",
        "site    hours\n a     450.5\n b   1150.25  \n c\t1600\n",
        'site,hours\na,"450,5"\nb,"1150,25"\nc,1600\n',
        ' Site , HOURS \n a , 450.5\n b , "1150.25"\n c ,\xa01600 \n',
        "Fans, by site\nExported 2024-01-05\n\nsite,hours\na,450.5\nb,1150.25\nc,1600\n",
        "Fan report 2024,\n,\nsite,hours\na,450.5\nb,1150.25\nc,1600\n",
        "Fan report, May 2024\nhours\n450,5\n1150,25\n1600\n",
        "hours,note\n450.5\n1150.25,worn\n1600,,\n",
        'hours,"long\nnote"\n450.5,"two\nlines"\n1150.25,5" pipe\n1600,\n',
        'site,hours\na,$450.50\nb,"$1,150.25"\nc,"$ 1,600.00"\n',
        "site;hours\na;450,50 €\nb;1.150,25 €\nc;1.600,00\xa0€\n",
        ",hours,\n,450.5,\n,1150.25,\n,1600,\n",
    ],
)
def test_saved_forms_give_the_same_numbers(read, text, column):
    assert read(text, column).tolist() == HOURS


@pytest.mark.parametrize(
    "text",
    [
        "450.5\n1150.25\n1600",
        "450,5\n1150,25\n1600\n",
        "\n\n  450.5\n 1150.25\n 1600\n",
        "# Fans\n# Run 3 of 4\n450.5\n1150.25\n1600",
        gzip.compress(b"450.5\n1150.25\n1600", mtime=0),
        "a,450.5\nb,1150.25\nc,1600\n",
        "Fans\na;450,5\nb;1150,25\nc;1600\n",
    ],
)
def test_without_a_header_the_first_row_is_data(read, text):
    assert read(text).tolist() == HOURS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("name", ["Größe", "µm €", "hours"])
def test_encodings(read, encoding, name):
    text = f"{name}\tsite\r\n450,5\ta\r\n1150,25\tb\r\n1600\tc\r\n"
    assert read(text.encode(encoding), name.lower()).tolist() == HOURS


def test_numbers_are_read_to_the_last_bit_across_blocks(read):
    x = np.random.default_rng(0).standard_cauchy(120_000)
    text = "x;y\n" + "\n".join(f"{value!r};a" for value in x.tolist())
    assert np.array_equal(read(text), x)
    assert np.array_equal(read(text.replace(".", ",")), x)
    with pytest.raises(th.DataError, match="row 120003, column 'x': 'oops'"):
        read(text + "\n\noops;a")


def test_empty_cells_and_rows_keep_their_places(read):
    np.testing.assert_equal(read("x,y\n1,a\n,b\n\n  ,c\n5,d\n"), [1, NAN, NAN, NAN, 5])
    np.testing.assert_equal(read("x\n\n1\n2\n"), [NAN, 1, 2])
    np.testing.assert_equal(read("x\nlost\n1\n2\n", missing=("lost",)), [NAN, 1, 2])
    np.testing.assert_equal(read("x\n1\nNA\n-999\n4\n", missing=("na", "-999")), [1, NAN, NAN, 4])


def test_flags(read):
    text = "x,failed\n1,1\n2,0\n3,Yes\n4, no\n5,TRUE\n6,false\n7,1.0\n8,\n"
    np.testing.assert_equal(read(text, "failed", flags=True), [1, 0, 1, 0, 1, 0, 1, NAN])
    with pytest.raises(th.DataError, match="row 3, column 'failed': '2' is not clearly 1 or 0"):
        read("x,failed\n1,1\n2,2\n", "failed", flags=True)


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("Title\n\nx,y\n1,a\n\nabc,b\n3,c\n", "x", "row 6, column 'x': 'abc' is not a number"),
        ("x,y\nabc,def\n1,2\n3,4\n", "x", "row 2, column 'x': 'abc'"),
        ("x\nNA\n1\n2\n", None, "row 2, column 'x': 'NA'"),
        ("x\nabc\n1\n2\n", None, "row 2, column 'x': 'abc'.*--header-row 2"),
        ("sea level\nlost\nlost too\n1\n2\n", None, "row 2, column 'sea level': 'lost'"),
        ("Life (h)\nlost\n1\n2\n", None, "row 2, column .*: 'lost'"),
        ("site,x\nnorth,lost\nsouth,1\neast,2\n", None, "row 2, column 'x': 'lost'"),
        ("site 24,51\nbay 7,5\n", None, "row 1, '24,51' is ambiguous"),
        ("site 24,51\nbay 7,5\n", "2", "row 1, '24,51' is ambiguous"),
        ("x\n1\n<0.5\n2\n", None, "row 3, column 'x': '<0.5' .* censored"),
        ("x\n1\n12+\n2\n", None, "row 3, column 'x': '12\\+' .* censored"),
        ("x\n$1\n£3\n$2\n", None, "row 3, column 'x': '£3' is in another currency"),
        ("x\n$5\n$1,234\n", None, "row 3, column 'x': .* ambiguous"),
        ("x\n[h]\n1\n2\n", None, "row 2, column 'x': .* --first-row 3"),
        ("1.5,2.5,4\n", None, "a row of its own"),
        ("x\n1\nnan\n2\n", None, "row 3, column 'x': 'nan'"),
        ("12x\n1\n2\n", None, "row 1, column '1': '12x'"),
        ("x\n12 kg\n1\n2\n", None, "row 2, column 'x': '12 kg'"),
        ("x\n1\n2\nx\n3\n4\n5\n", None, "row 4, column 'x': 'x'"),
        ("x\n1\n2\nx\n3\n4\n5\n", "x", "row 4, column 'x': 'x'"),
        ("x\n1.5\n2,5\n3.5\n", None, "row 3, column 'x': '2,5'.*decimal mark"),
        ("x\n1\n2 3\n4\n", None, "row 3, column 'x': '2 3'"),
        ("x,y\n1,2\n1,234,5\n3,4\n", "x", "row 3.*3 cells for 2 columns"),
        ('x,y\n1,a\n2,"b\n3,c\n4,d\n', "x", "row 3, the quotes"),
        ("x\nabout 12\n1\n2\n", None, "row 2, column 'x': 'about 12'"),
        ("x,X ,x\n1,2,3\n", "x", "position instead: 1 or 3"),
        ("x,y\n1,2\n", None, "several numeric columns: 'x', 'y'"),
        ("hours,y\n1,2\n", "huors", "Did you mean 'hours'"),
        ("17,88\n28,92\n", None, "--decimal comma"),
        ("17,88\n28,92\n", "1", "row 1, '17,88' is ambiguous"),
        ("", None, "is empty"),
        ("x,y\n", None, "no numbers"),
        (b"PK\x03\x04 cut short", None, "damaged"),
        ("x\n5%\n6%\n", None, "no numbers: row 2, for one, is '5%'"),
        (gzip.compress(b"x\n1\n2\n", mtime=0)[:-9], None, "Cannot read"),
        (b"PAR1 cut short", None, "Cannot read"),
        (bytes(range(256)), None, "Cannot read"),
    ],
)
def test_refusals_name_the_place(read, text, column, message):
    with pytest.raises(th.DataError, match=message):
        read(text, column)


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ("x\n5\n1,234\n", 1234, 1.234),
        ('x,y\n5,a\n"1,234",b\n', 1234, 1.234),
        ("x;y\n5;a\n1,234;b\n", 1234, 1.234),
        ("x;y\n5;a\n1.234;b\n", 1.234, 1234),
        ("x\n5\n1.234\n", 1.234, 1234),
    ],
)
def test_an_ambiguous_number_needs_the_option(read, text, point, comma):
    with pytest.raises(th.DataError, match=r"row 3, column 'x': .* is ambiguous"):
        read(text)
    assert read(text, decimal="point")[1] == point
    assert read(text, decimal="comma")[1] == comma


def test_what_settles_a_decimal_mark(read):
    assert read("x;y\n1,234;0,5\n", "x").tolist() == [1.234]
    assert read("833,56 1\n1183,6 0\n", "1").tolist() == [833.56, 1183.6]
    assert read("450,1\n460,0\n", "2").tolist() == [1, 0]
    assert read("a 24,51\nb 7,5\n", decimal="comma").tolist() == [24.51, 7.5]
    assert read("a 24,51\nb 7,5\n", decimal="point").tolist() == [51, 5]
    assert read("1.234\n2.345\n").tolist() == [1.234, 2.345]
    assert read("17,88\n28,92\n", decimal="comma").tolist() == [17.88, 28.92]
    with pytest.raises(th.DataError, match="ambiguous"):
        read("x\n2.5\n1,234\n3.5\n")


def test_labels_that_look_alike_are_one_group():
    text = "site,x\nN\u00f6rd Bay,1\nNo\u0308rd\xa0Bay,2\n N\u00f6rd  Bay,3\n"
    assert set(table_of(text.encode(), "table", Reading()).column("site").labels()) == {"N\u00f6rd Bay"}


def test_header_row_option(read):
    assert read("2019,2020\n1,2\n3,4\n", "2020", header_row=1).tolist() == [2, 4]
    with pytest.raises(th.DataError, match="row 1, column '1': 'x'"):
        read("x\n1\n2\n", header_row=0)
    with pytest.raises(th.DataError, match="Row 1 is empty"):
        read("\nx\n1\n", header_row=1)


def test_first_row_option(read):
    text = "# USGS\nagency\tpeak\n5s\t8s\nUSGS\t120\nUSGS\t95\n"
    assert read(text, "peak", first_row=4).tolist() == read(text, first_row=4).tolist() == [120, 95]
    with pytest.raises(th.DataError, match="from 3 to 5"):
        read(text, first_row=2)


def test_other_flags_need_the_censor_code(read):
    for text, code in [("state\nF\nS\nf\n", "s"), ("Censored\n0\n1\n0\n", "1"), ("state\nja\nnein\nja\n", "nein")]:
        table = "".join(f"{i or 'x'},{line}" for i, line in enumerate(text.splitlines(keepends=True)))
        assert read(table, "2", flags=True, censor_code=code).tolist() == [1, 0, 1]
        with pytest.raises(th.DataError, match="--censor-code"):
            read(table, "2", flags=True)
    with pytest.raises(th.DataError, match="row 2, column 'state': 'F'"):
        read("x,state\n1,F\n2,F\n", "state", flags=True)
    with pytest.raises(th.DataError, match="row 3, column 'state': 'X' is neither"):
        read("x,state\n1,F\n2,X\n3,F\n4,S\n", "state", flags=True, censor_code="S")


def test_a_merged_cell_is_in_each_row_that_it_spans(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "table") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("A1:D1", "Life test")
        sheet.write_row("A2", ["part", "x"])
        sheet.merge_range("A3:A5", "A")
        sheet.merge_range("A6:A7", "B")
        sheet.write_column("B3", [1, 2, 3])
        sheet.merge_range("B6:B7", "")
        sheet.write("B6", 4)
    table = read_table(str(tmp_path / "table"), Reading())
    assert table.column("part").labels().tolist() == ["A", "A", "A", "B"]
    assert table.column("x").numbers().tolist() == [1, 2, 3, 4]


def test_an_opendocument_sheet(read, tmp_path):
    cell = '<table:table-row><table:table-cell office:value-type="float" office:value="{}"/></table:table-row>'
    table = f'<table:table table:name="fans">{"".join(map(cell.format, HOURS))}</table:table>'
    with zipfile.ZipFile(tmp_path / "table", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f"<office:document-content>{table}</office:document-content>")
    assert read().tolist() == HOURS


def test_workbook(read, tmp_path):
    def save(**sheets):
        with xlsxwriter.Workbook(tmp_path / "table") as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for i, row in enumerate(rows):
                    sheet.write_row(i + 2, 1, row)

    fans = [["Fans"], ["hours", "failed"], [450.5, True], [" 1150.25", False], [1600, 1]]
    save(notes=[["Read me"]], fans=fans)
    assert read(None, "hours").tolist() == HOURS
    assert read(None, "failed", flags=True).tolist() == [1, 0, 1]

    save(fans=fans, other=[["x"], [1.234], ["2,5"], [3.5]])
    assert read(None, "hours", sheet="FANS").tolist() == HOURS
    assert read(sheet="2", decimal="comma").tolist() == [1.234, 2.5, 3.5]
    with pytest.raises(th.DataError, match="sheet 'other', row 5, column 'x': '2,5'"):
        read(sheet="other")
    with pytest.raises(th.DataError, match=r"'fans', 'other'\. Choose one with --sheet"):
        read()

    save(only=[["number", "text"], [1.234, "1.234"], [5, 5]])
    assert read(None, "number").tolist() == [1.234, 5]
    save(only=[["text"], ["1.234"], [5]])
    with pytest.raises(th.DataError, match="ambiguous"):
        read()


def test_a_failed_formula_is_not_an_empty_cell(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "table") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["x", 1, 2])
        sheet.write_formula("A4", "=1/0", None, "#DIV/0!")
    with pytest.raises(th.DataError, match="row 4, column 'x': '#DIV/0!'"):
        read()


def test_parquet(read, tmp_path):
    columns = {
        "x": [1.5, None, 3.0],
        "gaps": [1.0, NAN, 2.0],
        "price": [decimal.Decimal("1.125"), decimal.Decimal("2.5"), None],
        "failed": [True, False, None],
        "day": [datetime.date(2024, 1, 5)] * 3,
        "site": pa.array(["a", "b", "a"]).dictionary_encode(),
        "list": [[1], [2], []],
        "raw": [b"\xff", b"", None],
    }
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "table")
    np.testing.assert_equal(read(None, "X"), [1.5, NAN, 3])
    np.testing.assert_equal(read(None, "price"), [1.125, 2.5, NAN])
    np.testing.assert_equal(read(None, "failed", flags=True), [1, 0, NAN])
    np.testing.assert_equal(read(None, "gaps", missing=("nan",)), [1, NAN, 2])
    with pytest.raises(th.DataError, match="row 2, column 'gaps': 'nan'"):
        read(None, "gaps")
    with pytest.raises(th.DataError, match="row 1, column 'day'"):
        read(None, "day")
    with pytest.raises(th.DataError, match="columns: 'x', 'gaps', 'price'"):
        read()
