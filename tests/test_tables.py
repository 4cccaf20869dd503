import csv
import io
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from varclass.errors import VarclassError
from varclass.io import files
from varclass.io.dates import clean_dates
from varclass.io.digest_index import DigestIndex, key_digest
from varclass.io.metadata import Metadata
from varclass.io.tables import read_table
from varclass.io.tsv import tsv_rows


def workbook(path, edit):
    """A header and two samples, with an edit to the sheet's XML."""
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for name in ("sample", "a", "b"):
        book.active.append([name])
    book.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, edit(source.read(name)) if "sheet1" in name else source.read(name))
    return (row.cells["name"] for row in read_table(path, {"name": ["sample"]}))


def test_a_workbook_that_understates_its_size_is_broken_or_is_huge(tmp_path, monkeypatch):
    assert list(workbook(tmp_path / "t.xlsx", lambda xml: xml.replace(b"A1:A3", b"A1:A1"))) == ["a", "b"]
    with pytest.raises(VarclassError, match="not a whole"):
        list(workbook(tmp_path / "t.xlsx", lambda xml: xml[:-200]))
    monkeypatch.setattr(files, "MAX_WHOLE_BYTES", 100_000)
    with pytest.raises(VarclassError, match="unpacked; save it as CSV"):
        list(workbook(tmp_path / "t.xlsx", lambda xml: xml + b" " * 100_000))


@pytest.mark.parametrize(
    "text",
    [
        "name\tlineage\na\tBA.2\nb c\tXBB\n",
        '\ufeffRun 7, December\r\n\r\n"Lineage";"age";"NAME "\r\nBA.2;40;a\r\n;;\r\n"XBB";;"b c"\r\n',
        "```csv\nname,lineage\na,BA.2\nb c,XBB\n```\n",
        'name,lineage,remark\na,BA.2,"two\nlines"\n"b c" ,XBB,5" tube',
        "sep=,\nname, lineage\na, BA.2\nname, lineage\nb c, XBB",
        '"name"\t"lineage"\r"a"\t"BA.2"\r"b c"\t"XBB"\r',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    rows = read_table(tmp_path / "t.csv", {"name": ["name"], "label": ["lineage"]})
    assert [row.cells for row in rows] == [{"name": "a", "label": "BA.2"}, {"name": "b c", "label": "XBB"}]


def test_a_title_that_looks_like_a_heading_and_cells_that_look_like_the_header(tmp_path):
    (tmp_path / "t.csv").write_text("Name,Run 7\nname,Date (birth),Date (DD/MM/YYYY)\na,1960,2024\n")
    assert [row.cells["date"] for row in read_table(tmp_path / "t.csv", {"name": ["name"]}, {"date": ["date"]})] == [
        "2024"
    ]
    (tmp_path / "t.csv").write_text("text\ntext\n``` is a fence\n")
    assert len(list(read_table(tmp_path / "t.csv", {"text": ["text"]}))) == 2


@pytest.mark.parametrize("last", ["c,fine", 'c,"another'])
def test_an_unclosed_quotation_mark_swallows_no_rows(tmp_path, last):
    (tmp_path / "t.csv").write_text(f'name,remark\na,"oops\nb,fine\n{last}\n')
    with pytest.raises(VarclassError, match="line 2 opens a quotation"):
        list(read_table(tmp_path / "t.csv", {"name": ["name"]}, {"remark": ["remark"]}))


def test_a_workbook_and_a_missing_column(tmp_path):
    book = openpyxl.Workbook()
    for row in (["A title"], ["Sample", "Lineage"], [17, "BA.2"]):
        book.active.append(row)
    book.create_sheet("lists", 0).sheet_state = "hidden"
    book.active = 1
    book.save(tmp_path / "t.xlsx")
    assert [row.cells for row in read_table(tmp_path / "t.xlsx", {"name": ["sample"]})] == [{"name": "17"}]
    with pytest.raises(VarclassError, match=r"no 'date' column \(found: Sample, Lineage\)"):
        list(read_table(tmp_path / "t.xlsx", {"name": ["sample"], "date": ["date"]}))


@pytest.mark.parametrize(
    ("cell", "date"),
    [
        *(
            (cell, "2024-03-15")
            for cell in ("2024/3/15", "15/03/2024", "3/15/24", "15.03.2024", "15-Mar-24", "March 15th, 2024")
        ),
        *((cell, "2024-03-15") for cell in ("20240315", "45366", "2024-03-15 00:00:00", "2024-03-15T10:00:00Z")),
        *(("2024-03-XX", "2024-03"), ("Mar 2024", "2024-03"), ("2024-XX-XX", "2024"), ("2024", "2024")),
        *(("unknown", ""), ("?", "")),
    ],
)
def test_date_spellings(cell, date):
    assert clean_dates([cell], "x") == {cell: date}


def test_day_and_month_are_settled_by_the_column_or_refused():
    assert clean_dates(["01/02/2024", "13/02/2024"], "x")["01/02/2024"] == "2024-02-01"
    assert clean_dates(["01/02/2024", "02/13/2024"], "x")["01/02/2024"] == "2024-01-02"
    for cells in (["01/02/2024"], ["13/02/2024", "02/13/2024"], ["2024-13-01"]):
        with pytest.raises(VarclassError, match="YYYY-MM-DD"):
            clean_dates(cells, "x")


def test_headers_find_their_metadata(tmp_path):
    rows = [
        "Virus name\tAccession ID\tPango lineage\tPatient age",
        "hCoV-19/Côte d'Ivoire/A 1/2021\tEPI_ISL_1\tBA.2 (consensus call)\t61",
        "other\tOM263444.1\tXBB\t",
        "blank\t\tUnassigned\t",
        *("twice\t\tBA.1\t", "twice\t\tBA.5\t"),
    ]
    (tmp_path / "m.tsv").write_text("\n".join(rows))
    metadata = Metadata([tmp_path / "m.tsv"])
    for header in (
        "renamed|EPI_ISL_1|2021",
        "CotedIvoire/A1/2021",
        "hCoV-19/Côte_d'Ivoire/A_1/2021|2021-01-01|2021-02-01",
    ):
        assert metadata.find(header).label == "BA.2"
    assert metadata.find("OM263444 |Severe acute, complete genome").label == "XBB"
    assert metadata.find("blank").label == ""
    assert (metadata.find("twice"), metadata.find("nobody")) == ("conflicting_labels", "no_metadata")
    assert "61" not in str(list(metadata.entries))


def tsv_cells(path, text):
    path.write_bytes(text.encode())
    return [[row.cells[name] for name in "abc"] for row in read_table(path, {"a": ["a"]}, {"b": ["b"], "c": ["c"]})]


@pytest.mark.parametrize("cell", ["x\ty", "x\ny", "x\r\n\r\ny", 'x\t"y"\nz', 'x"\n"y', 'x\n""\ny', "x\t\t\t\ty"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_quoted_tsv_cell_is_read_whole(tmp_path, cell, quoting):
    rows = [[cell, "1", "2"], ["", cell, "4"], ["5", "", cell], ["x\ny", "x\ny", "6"], ["7", "8", "9"]]
    text = io.StringIO()
    csv.writer(text, delimiter="\t", quoting=quoting).writerows([["a", "b", "c"], *rows])
    assert tsv_cells(tmp_path / "t.tsv", text.getvalue()) == rows


def test_a_quoted_tsv_heading_may_have_two_lines(tmp_path):
    assert tsv_cells(tmp_path / "t.tsv", 'A title\na\t"any\nremark"\tb\tc\n1\t"x\ny"\t2\t3\n') == [["1", "2", "3"]]


BARE_CELLS = st.sampled_from(["x", '"x', 'x"', '"', 'x"y', '"x" y', '""x'])


@settings(max_examples=400)
@given(st.lists(st.lists(BARE_CELLS, min_size=3, max_size=3), min_size=1, max_size=5))
def test_bare_quotation_marks_swallow_no_row_or_cell(rows):
    assert list(tsv_rows(("\t".join(row) + "\n" for row in rows), 3)) == rows


def test_a_quotation_mark_that_is_never_closed_leaves_short_rows_alone(tmp_path):
    assert tsv_cells(tmp_path / "t.tsv", 'a\tb\tc\n"1\t2\n3\n4\t5" tube\n') == [
        ['"1', "2", ""],
        ["3", "", ""],
        ["4", '5" tube', ""],
    ]


def test_a_key_whose_digest_ends_in_zero_is_found_and_the_first_row_wins():
    keys = [str(number) for number in range(2000)]
    assert any(key_digest(key).endswith(b"\0") for key in keys)
    index = DigestIndex(bytearray(b"".join(map(key_digest, [*keys, "", *keys]))), np.zeros(4001))
    assert [index.find(key) for key in (*keys, "", "absent")] == [*range(2000), None, None]


def test_metadata_is_held_in_under_100_bytes_a_row(tmp_path):
    rows = (f"hCoV-19/Simulated/{n}/2024\tEPI_ISL_{n}\tB.{n % 9}\t2024-03-{n % 28 + 1}\n" for n in range(10_000))
    (tmp_path / "m.tsv").write_text("Virus name\tAccession ID\tlineage\tdate\n" + "".join(rows))
    tracemalloc.start()
    metadata = Metadata([tmp_path / "m.tsv"])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 100 * 10_000 and metadata.find("EPI_ISL_10")[2:4] == ("B.1", "2024-03-11")
