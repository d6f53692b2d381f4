"""Finding people in tables and lists: row numbers, families, notes, workbooks and Parquet."""

import zipfile
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rvflow.formats.calls import open_calls
from rvflow.formats.tables.id_lists import read_id_list
from rvflow.formats.tables.reader import Table
from rvflow.phenotypes.coding import numeric
from rvflow.phenotypes.relatives import read_related_pairs
from rvflow.phenotypes.tables import Sheets
from rvflow.runtime import left_out
from rvflow.runtime.errors import InputError
from rvflow.whole_genome.loco import loco_columns

NUMBERED = pd.Index([str(number) for number in range(1, 31)])
NAMED = pd.Index([f"S{number:02d}" for number in range(1, 31)])
FIDS, IIDS = np.repeat(["F0", "F1"], 4), np.tile(["1", "2", "3", "4"], 2)
FAMILIES = pd.Index([f"{fid}_{iid}" for fid, iid in zip(FIDS, IIDS, strict=True)])
# Shuffled, so that no person's ID is their row's number. Each value is half its person's ID.
IDS = np.random.default_rng(0).permutation(30) + 1
TABLE = pd.DataFrame({"patient": IDS, "y": IDS / 2})


def y_of(path, samples=NUMBERED):
    return numeric(Sheets([path], samples).read(["y"])["y"]).tolist()


def saved(tmp_path, content, name="file.txt"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def listed(tmp_path, text, samples=NAMED):
    return samples[read_id_list(saved(tmp_path, text), samples)].tolist()


def write_workbook(path, **sheets):
    def cell(value):
        if isinstance(value, str) and value.startswith("#"):
            return f'<c t="e"><v>{value}</v></c>'
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    schemas = "http://schemas.openxmlformats.org"
    kinds = f"{schemas}/officeDocument/2006/relationships"

    def links(kind, targets):
        each = (f'<Relationship Id="r{t}" Type="{kinds}/{kind}" Target="{t}"/>' for t in targets)
        return f'<Relationships xmlns="{schemas}/package/2006/relationships">{"".join(each)}</Relationships>'

    with zipfile.ZipFile(path, "w") as book:
        names = "".join(f'<sheet name="{name}" r:id="r{name}.xml"/>' for name in sheets)
        book.writestr("_rels/.rels", links("officeDocument", ["xl/workbook.xml"]))
        book.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{kinds}"><sheets>{names}</sheets></workbook>'
        )
        book.writestr(
            "xl/_rels/workbook.xml.rels", links("worksheet", [f"{n}.xml" for n in sheets])
        )
        for name, rows in sheets.items():
            cells = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            book.writestr(
                f"xl/{name}.xml", f"<worksheet><sheetData>{cells}</sheetData></worksheet>"
            )
    return path


FROM_ONE = TABLE.set_axis(TABLE.index + 1)
WITH_ROW_NUMBERS = {
    "pandas": TABLE.to_csv(),
    "pandas, twice": TABLE.reset_index(names="Unnamed: 0").to_csv(),
    "sorted": TABLE.sort_values("y").to_csv(),
    "filtered": TABLE.set_axis(TABLE.index * 3 + 2).to_csv(),
    "write.csv": FROM_ONE.to_csv(quoting=1),
    "write.table": FROM_ONE.to_csv(sep=" ", index_label=False, quoting=1),
    "write.table without quotes": FROM_ONE.to_csv(sep="\t", index_label=False),
    "read and written by R": FROM_ONE.to_csv(index_label="X"),
}


@pytest.mark.parametrize("form", WITH_ROW_NUMBERS)
def test_row_numbers_are_not_taken_for_ids(tmp_path, form):
    assert y_of(saved(tmp_path, WITH_ROW_NUMBERS[form])) == list(np.arange(1, 31) / 2)


@pytest.mark.parametrize("text", [FROM_ONE[["y"]].to_csv(), FROM_ONE.to_csv(index_label="no")])
def test_numbers_that_may_be_rows_or_ids_are_refused(tmp_path, text):
    with pytest.raises(InputError, match="looks like row numbers"):
        y_of(saved(tmp_path, text))


@pytest.mark.parametrize("samples", [NAMED, "10000" + NUMBERED])
def test_ids_in_an_index_without_a_name(tmp_path, samples):
    table = pd.DataFrame({"y": np.arange(30.0)}, samples).iloc[::-1]
    assert y_of(saved(tmp_path, table.to_csv()), samples) == list(range(30))
    assert y_of(saved(tmp_path, table.to_parquet(), "t.parquet"), samples) == list(range(30))


@pytest.mark.parametrize(
    "table",
    [
        TABLE.set_index("patient"),
        TABLE.sort_values("y"),
        pd.DataFrame({"y": np.arange(1, 31) / 2}, pd.RangeIndex(1, 31, name="eid")),
    ],
)
def test_parquet_from_pandas(tmp_path, table):
    assert y_of(saved(tmp_path, table.to_parquet(), "t.parquet")) == list(np.arange(1, 31) / 2)


def test_workbooks(tmp_path):
    rows = [["Lipids"], [], ["Sample ID", "y"], *TABLE.to_numpy().tolist()]
    path = write_workbook(tmp_path / "t.xlsx", about=[["Made in", 2024]], data=rows)
    assert y_of(path) == list(np.arange(1, 31) / 2)
    with pytest.raises(InputError, match="which sheet is the table, of old, new"):
        y_of(write_workbook(path, old=rows, new=rows))
    with pytest.raises(InputError, match="row 4, column 'y': '#DIV/0!' is not a number"):
        y_of(write_workbook(path, data=[*rows[:3], [IDS[0], "#DIV/0!"], *rows[4:]]))
    write_workbook(path, data=[["wave", "eid"], [1, 7], [2, 9]])
    assert NUMBERED[read_id_list(path, NUMBERED)].tolist() == ["7", "9"]
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        y_of(saved(tmp_path, TABLE.to_csv(), "t.xlsx"))


def test_joined_files_and_strangers_are_counted(tmp_path):
    parts = TABLE[:10], TABLE[10:], pd.DataFrame({"patient": [77], "y": [1.0]})
    text = "".join(f"# part\n{part.to_csv(index=False)}" for part in parts)
    with left_out.collecting() as entries:
        assert y_of(saved(tmp_path, text)) == list(np.arange(1, 31) / 2)
    assert {(entry.number, entry.reason) for entry in entries} == {
        (2, "they are comments"),
        (2, "they repeat the header"),
        (1, "they name no one whose genotypes pass QC"),
    }
    with pytest.raises(InputError, match="line 3 is a header with its columns in another order"):
        Table(saved(tmp_path, "a,b\n1,2\nb,a\n2,1\n"), ["a"]).read(["a", "b"])


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_only_the_start_of_a_table(tmp_path, name):
    content = TABLE.to_csv(index=False) if name == "t.csv" else TABLE.to_parquet()
    rows = Table(saved(tmp_path, content, name), ["y"]).read(["patient"], most_rows=3)
    assert rows["patient"].astype(int).tolist() == IDS[:3].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "S01 asked by letter\nS02 sample destroyed\n",
        "# Sample IDs that withdrew\nS01\t2024-03-01\nS02\n",
        "Withdrawn sample list\nS01 by letter\nS02 by phone\n",
        "S99 sample destroyed\nS01 by letter\nS02 by phone\n",
        "S99,sample\nS01,letter\nS02,phone\n",
        "S01\nS02\n# S03 changed her mind\n",
        "reason,sample\nsee S03,S99\nletter,S01\nphone,S02\n",
        "reason,sample\nmoved, abroad,S01\nby\tphone,S02\n",
        "date,IID\n2024,S01\nIID,date\nS02,2025\n",
        "FID IID\nS03 S01\nS03 S02 by letter\n",
    ],
)
def test_notes_in_a_list(tmp_path, text):
    assert listed(tmp_path, text) == ["S01", "S02"]


@given(st.lists(st.lists(st.sampled_from(["sample", "ID", "s", "by", "IID", "#"])), min_size=2))
def test_no_note_hides_a_person(tmp_path_factory, notes):
    title, *rest = (" ".join(words) for words in notes[:20])
    text = "\n".join([title, *(f"{name} {note}" for name, note in zip(NAMED, rest, strict=False))])
    assert listed(tmp_path_factory.getbasetemp(), text) == NAMED[: len(rest)].tolist()


@pytest.mark.parametrize("text", [",eid\n0,7\n1,9\n", '"eid"\n"1" 7\n"2" 9\n'])
def test_row_numbers_in_a_list(tmp_path, text):
    assert listed(tmp_path, text, NUMBERED) == ["7", "9"]


@pytest.mark.parametrize(
    ("text", "samples", "message"),
    [
        ("S01\nS99 replaced by S03\n", NAMED, "line 2 names a person in another column"),
        ("Withdrawn in wave 2\n7\n", NUMBERED, "line 2 names a person in another column"),
        ("eid,date\n#REF!,2024\n", NAMED, "line 2 has no ID"),
        ('eid,date\n"1,003",2024\n', pd.Index(["1003"]), "'1,003' differs from"),
        ("1,003\n", pd.Index(["1003"]), "'1,003' differs from"),
        ("3\n", FAMILIES, "'3' is only a part of a sample ID"),
        ("1001 by letter\n", pd.Index(["1001_1001"]), "'1001' is only a part"),
        ("1001 1001\n", pd.Index(["0_1001"]), "'1001' is only a part"),
        ("7_7\n", NUMBERED, "'7_7' may be another form of the genotyped sample '7'"),
        ("8\nUKB7 wave 200\n", NUMBERED, "'UKB7' may be another form"),
        ("1001\n", pd.Index(["UKB-1001.bam"]), "'1001' may be another form"),
        ("2024-01-01,letter,1001\n", pd.Index(["0_1001"]), "'1001' may be another form"),
        ("S02\n(S01)\n", NAMED, "may be another form of the genotyped sample 'S01'"),
        ("S-1\n", pd.Index(["S-01"]), "'S-1' differs from"),
        ("S1\n", NAMED, "'S1' differs from"),
        ("1.001e3\n", pd.Index(["1001"]), "differs from"),
        ("P-501\nP-502\n", NAMED, "its IDs have another form"),
    ],
)
def test_a_list_that_could_miss_someone_is_refused(tmp_path, text, samples, message):
    with pytest.raises(InputError, match=message):
        listed(tmp_path, text, samples)


@pytest.mark.parametrize(
    ("text", "samples", "named"),
    [
        ("Withdrawn in wave 2\n2024-03-01\nS99\n", NAMED, []),
        ("S01\nT02\n", NAMED, ["S01"]),
        ("FID IID\n7 99\n", NUMBERED, []),
        ("FID IID\nF7 1\n", FAMILIES, []),
        ("F7 1\n", FAMILIES, []),
        ("9c1e\n", pd.Index(["a3f0", "77bd", "0e4c"]), []),
    ],
)
def test_a_list_may_name_people_without_genotypes(tmp_path, text, samples, named):
    assert listed(tmp_path, text, samples) == named


@pytest.mark.parametrize("call_format", ["plink", "pgen", "bgen"])
def test_iids_that_repeat_between_families_in_calls(tmp_path, call_format):
    people = [f"{fid} {iid} 0 0 1 -9\n" for fid, iid in zip(FIDS, IIDS, strict=True)]
    files = [
        saved(tmp_path, b"\x6c\x1b\x01\xff\xfe", "g.bed"),
        saved(tmp_path, "1 v 0 5 A C\n", "g.bim"),
        saved(tmp_path, "".join(people), "g.fam"),
    ]
    if call_format == "pgen":
        files[2] = saved(tmp_path, "".join(["#FID IID PAT MAT SEX Y\n", *people]), "g.psam")
    if call_format == "bgen":
        from bgen import BgenWriter

        header = ["ID_1 ID_2 missing a sex y\n", "0 0 0 D D P\n"]
        files = [tmp_path / "g.bgen", saved(tmp_path, "".join(header + people), "g.sample")]
        with BgenWriter(files[0], 8) as writer:
            writer.add_variant("v", "v", "1", 5, ["A", "C"], np.tile([1.0, 0, 0], (8, 1)))
    reader = open_calls(call_format, files)
    assert reader.samples == reader.ids_like(FAMILIES[:2]) == FAMILIES.tolist()


def test_iids_that_repeat_between_families_elsewhere(tmp_path):
    table = pd.DataFrame({"FID": FIDS, "IID": IIDS, "y": range(8)})[::-1]
    assert y_of(saved(tmp_path, table.to_csv(index=False)), FAMILIES) == list(range(8))
    for text in ["F0 2\nF1 1\nF9 3\n", "IID,FID\n2,F0\n1,F1\n3,F9\n", "F0_2\nF1_1\n"]:
        assert listed(tmp_path, text, FAMILIES) == ["F0_2", "F1_1"]
    between = saved(tmp_path, "FID1 ID1 FID2 ID2 Kinship\nF0 1 F1 1 0.25\n")
    assert read_related_pairs(between, FAMILIES, 0.1).tolist() == [[0, 4]]
    within = saved(tmp_path, "FID ID1 ID2 Kinship\nF1 1 2 0.25\n")
    assert read_related_pairs(within, FAMILIES, 0.1).tolist() == [[4, 5]]
    loco = saved(tmp_path, "FID_IID F1_1 F0_2_F0_2 F9_1\n")
    assert loco_columns(loco, FAMILIES).tolist() == [4, 1, -1]
