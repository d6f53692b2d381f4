import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from rvflow.formats.tables.reader import Table
from rvflow.formats.tables.result_tables import write_table
from rvflow.phenotypes.prepare import prepare_cohort
from rvflow.runtime.errors import InputError

N = 40
SAMPLES = pd.Index([f"{number:03d}" for number in range(90, 90 + N)])
LDL = np.where(np.arange(N) == 3, np.nan, np.round(3 + np.sin(np.arange(N)), 2))
TABLE = pd.DataFrame(
    {
        "sample": SAMPLES,
        "ldl": LDL,
        "ill": np.arange(N) % 3 // 2,
        "age": 40 + np.arange(N) * 7 % 23,
        "site": np.array(["north", "south", "west", "west"])[np.arange(N) % 4],
    }
)
CLEAN = TABLE.to_csv(sep="\t", index=False, na_rep="NA")


def cohort_of(tmp_path, *contents, name="table.tsv", **settings):
    paths = [tmp_path / f"{number}{name}" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(sep="\t", index=False, na_rep="NA")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    settings = {"traits": ["ldl", "ill"], "covariates": ["age", "site"]} | settings
    return prepare_cohort(SAMPLES, paths, rank_normalized=False, **settings)


def assert_clean(cohort):
    assert np.array_equal(cohort.values, [LDL, TABLE["ill"]], equal_nan=True)
    assert cohort.binary == [False, True]
    x = pd.get_dummies(TABLE[["age", "site"]]).to_numpy(float)[~np.isnan(LDL)]
    y = LDL[~np.isnan(LDL)]
    expected = y - x @ np.linalg.lstsq(x, y, rcond=None)[0]
    assert np.allclose(cohort.residuals[0][~np.isnan(LDL)], expected)


SAVED_AS = {
    "clean": CLEAN,
    "commas": TABLE.to_csv(index=False),
    "quoted": TABLE.to_csv(index=False, quoting=1),
    "semicolons and decimal commas": TABLE.to_csv(sep=";", decimal=",", index=False),
    "aligned with spaces": TABLE.to_string(index=False),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n\t\t\t\t\n  \n", 4) + "\n",
    "title": "Lipids, second release; 2024\n\n" + CLEAN,
    "padded title": "Lipids,,,,\n" + TABLE.to_csv(index=False),
    "upper case": CLEAN.upper(),
    "mixed case in a level": CLEAN.replace("west", "West ", 3),
    "stray marks in a level": CLEAN.replace("west", "west.", 3).replace("north", "north\xa0", 2),
    "plink": TABLE.rename(columns={"sample": "IID"}).assign(**{"#FID": 0}).iloc[:, ::-1],
    "shuffled, with strangers": pd.concat([TABLE.iloc[::-1], TABLE.assign(sample="x" + SAMPLES)]),
    "an unknown ID column first": TABLE.rename(columns={"sample": "patient"}),
    "words for cases": TABLE.assign(ill=TABLE["ill"].map({0: "No", 1: "yes"})),
    "cases as 2": TABLE.assign(ill=TABLE["ill"] + 1),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_tables_as_people_save_them(tmp_path, form):
    assert_clean(cohort_of(tmp_path, SAVED_AS[form]))


def test_gzip_parquet_and_several_tables(tmp_path):
    assert_clean(cohort_of(tmp_path, gzip.compress(CLEAN.encode()), name="table.tsv.gz"))
    assert_clean(cohort_of(tmp_path, TABLE.set_index("sample").to_parquet(), name="table.parquet"))
    assert_clean(
        cohort_of(tmp_path, TABLE.iloc[:, :4], TABLE[["site", "age", "sample"]].iloc[::-1])
    )


def test_declared_codes_and_categories(tmp_path):
    coded = TABLE.fillna(-9).assign(site=TABLE["site"].map({"north": 11, "south": 3, "west": 7}))
    assert_clean(cohort_of(tmp_path, coded, categorical=["site"], missing_values=["-9"]))


def test_declaring_one_code_leaves_the_others_checked(tmp_path):
    coded = TABLE.assign(age=[-1, -3, -9, *TABLE["age"][3:]])
    with pytest.raises(InputError, match="add -9, -3 to `missing_values`"):
        cohort_of(tmp_path, coded, missing_values=["-1"])
    assert cohort_of(tmp_path, coded, real_negatives=["AGE"]).included.all()


@pytest.mark.parametrize("levels", [["1", "1.0", "2"], ["a", "A", "b"]])
def test_a_missing_code_is_no_level(tmp_path, levels):
    coded = TABLE.assign(site=["-9.0", *levels * 13])
    with pytest.raises(InputError, match="looks like a code"):
        cohort_of(tmp_path, coded, categorical=["site"])
    cohort = cohort_of(tmp_path, coded, categorical=["site"], missing_values=["-9"])
    assert (cohort.included.sum(), cohort.covariate_names) == (N - 1, ["age", f"site={levels[2]}"])


def test_a_misspelt_id_column_is_refused(tmp_path):
    with pytest.raises(InputError, match="No column 'patient'"):
        cohort_of(tmp_path, TABLE, id_column="patient")


def test_people_without_a_covariate_are_left_out_and_counted(tmp_path):
    cohort = cohort_of(tmp_path, TABLE.assign(age=TABLE["age"].mask(TABLE.index < 2)).iloc[:-1])
    assert [null.n for null in cohort.null_models().values()] == [N - 4, N - 3]
    assert (
        "3 of 40 people are left out for lacking a covariate (most often 'age')" in cohort.notes[0]
    )


FAULTS = {
    r"line 3, column 'ldl': '<0.1' is not a number": CLEAN.replace(str(LDL[1]), "<0.1", 1),
    r"line 5, column 'ldl': '-9.0' looks like a code": TABLE.fillna(-9),
    r"column 'ldl': '1,250' may hold a decimal comma": TABLE.assign(ldl=["1,250", "980"] * 20),
    r"line 42, column 'sample': '090' occurs twice": pd.concat([TABLE, TABLE.head(1)]),
    r"'90' differs from a genotyped sample only in leading zeros": TABLE.astype({"sample": int}),
    r"shares none of its 40 samples .* has x090.*the genotypes have 090": TABLE.assign(
        sample="x" + SAMPLES
    ),
    r"No column 'ldl' .* Did you mean 'ldl_c'": TABLE.rename(columns={"ldl": "ldl_c"}),
    r"column 'ill' has the values 0, 1, 2": TABLE.assign(ill=np.arange(N) % 3),
    r"column 'ill' has the values 0, 1, 9": TABLE.assign(ill=[9, *TABLE["ill"][1:]]),
    r"line 2, column 'age': '-3' looks like a code": TABLE.assign(age=[-3, *TABLE["age"][1:]]),
    r"line 2, column 'ill': '-1' looks like a code": TABLE.assign(ill=[-1, *TABLE["ill"][1:]]),
    r"'site' has 20 different values": TABLE.assign(site=[f"{n // 2}%" for n in range(N)]),
    r"'2.063' may hold a thousands point": TABLE.assign(age=["2.063", "987"] * 20).to_csv(
        sep=";", decimal=",", index=False
    ),
    r"column 'ill' does not vary": TABLE.assign(ill=0),
    r"line 2, column 'age': 'forty' is not a number": CLEAN.replace("\t40\t", "\tforty\t", 1),
    r"'age' has 23 different values": TABLE.assign(age=TABLE["age"].astype(str) + " y"),
    r"line 5: 4 fields, but the header has 5": CLEAN.replace("NA\t", ""),
    r"several columns named 'age'": CLEAN.replace("site", "age"),
    r"'ill' cannot be analysed: the covariates separate .* \(age\)": TABLE.assign(age=TABLE["ill"]),
    r"not UTF-8": CLEAN.encode("utf-16"),
    r"is empty": "\n",
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named(tmp_path, message):
    trait = "ill" if "'ill'" in message else "ldl"  # alone, so that its failure is an error
    with pytest.raises(InputError, match=message):
        cohort_of(tmp_path, FAULTS[message], traits=[trait])


def test_tables_that_disagree_are_refused(tmp_path):
    with pytest.raises(InputError, match="Column 'age' differs between"):
        cohort_of(tmp_path, TABLE, TABLE[["sample"]].assign(age=1))


def test_names_do_not_become_formulas_in_a_spreadsheet(tmp_path):
    write_table(tmp_path / "genes.tsv", pd.DataFrame({"trait": ["=1+1", "ldl"], "beta": [-1, 2]}))
    assert (tmp_path / "genes.tsv").read_text() == "trait\tbeta\n'=1+1\t-1\nldl\t2\n"


@given(
    st.lists(
        st.text("0123456789.+-eEnNaAiIfx(), ", max_size=5).map(str.strip), min_size=1, max_size=3
    )
)
@example(["-nan", "1"])
@example(["NaN", "+1.", "-9.0", "NA", ".5E1"])
@example(["inf"])
@example(["+-1"])
def test_the_quick_way_to_numbers_agrees_with_the_careful_one(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "header.tsv"
    path.write_text("a\tb\n")
    table, values = Table(path, []), pd.Series(cells, dtype="str")
    if (quick := table.plain_numbers(values, ["-9"])) is not None:
        table.plain_numbers = lambda *_: None
        assert np.array_equal(quick, table.numbers(values, ["-9"]), equal_nan=True)
