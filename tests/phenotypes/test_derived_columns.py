import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

from helpers import ROOT, write_config
from rvflow.config.load import load_config
from rvflow.phenotypes.prepare import prepare_cohort
from rvflow.pipeline.plan import Plan
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.runtime.errors import InputError

N, RNG = 60, np.random.default_rng(0)
SAMPLES = pd.Index([f"s{n}" for n in range(N)])
TABLE = pd.DataFrame(
    {
        "eid": SAMPLES,
        "sex": np.tile(["F", "M"], N // 2),
        "age": RNG.integers(40, 70, N),
        "waist": RNG.normal(90, 9, N),
        "hip": RNG.normal(100, 8, N),
        "bmi": RNG.normal(27, 4, N),
        "ldl": RNG.normal(3, 0.5, N),
        "20003-0.0": np.where(np.arange(N) < 4, 1140861958, np.nan),
        "20003-0.1": np.select(
            [np.arange(N) == 9, np.arange(N) == 10], [1141146234, 1140884600], np.nan
        ),
        "icd10": ["E11.9", "I10|e110", "E10", "E10; E11", "XE11", *[None] * (N - 5)],
    }
)


def values_of(folder, derived):
    TABLE.to_csv(folder / "table.csv", index=False)
    config = write_config(
        folder,
        genotypes={"deeprvat": "unused"},
        phenotypes={"tables": "table.csv", "derived": derived},
        phenotype_sets={"set": {"traits": ["x"], "rank_normalize": False}},
    )
    cohort = prepare_cohort(SAMPLES, **Plan(load_config(config))[Phenotypes].cohort_settings("set"))
    return cohort.values[0]


def residual(y, x):
    return y - np.polyval(np.polyfit(x, y, 1), x)


def normal_scores(values):
    return stats.norm.ppf((values.rank() - 3 / 8) / (len(values) + 1 / 4))


EXPECTED = {
    "{x: {square: age}}": TABLE["age"] ** 2,
    "{x: {product: [age, sex]}}": TABLE["age"] * (TABLE["sex"] == "M"),
    "{x: {residual: whr, adjust_for: bmi}, whr: {ratio: [waist, hip]}}": residual(
        TABLE["waist"] / TABLE["hip"], TABLE["bmi"]
    ),
    "{x: {rank_normalize: ldl, within: sex}}": TABLE.groupby("sex")["ldl"].transform(normal_scores),
    "{x: {divide: ldl, by: 0.7, where: {columns: 20003-*, codes: [1140861958], codes_file: statins.txt}}}": (
        TABLE["ldl"] / np.where(TABLE.index.isin([0, 1, 2, 3, 9]), 0.7, 1)
    ),
    "{x: {cases: {columns: icd10, codes: E11*}, exclude_controls: {columns: icd10, codes: E10}}}": [
        1,
        1,
        np.nan,
        1,
        *[0] * (N - 4),
    ],
    "{x: {cases: {table: records.csv, columns: diag, codes: [I21.0, I22*]}}}": TABLE.index.isin(
        [5, 7]
    ),
}


@pytest.mark.parametrize("rule", EXPECTED)
def test_derivations(tmp_path, rule):
    (tmp_path / "statins.txt").write_text("# statins\n1141146234\tatorvastatin\n")
    (tmp_path / "records.csv").write_text("eid,diag\ns5,J45\ns5,I210\ns6,I219\ns7,I228\n")
    values = values_of(tmp_path, yaml.safe_load(rule))
    assert np.allclose(values, np.array(EXPECTED[rule], float), equal_nan=True)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{x: {square: y}, y: {square: x}}", "is derived from itself"),
        ("{x: {square: 'age; import os'}}", "No column 'age; import os'"),
        ("{x: {divide: ldl, by: 0.7}}", "`divide` needs `where`"),
        ("{x: {squar: age}}", "Did you mean 'square'"),
        ("{x: {square: bmi}, bmi: {square: age}}", "'bmi' is both a column and derived"),
        ("{x: {square: icd10}}", "names more than two groups"),
        ("{x: {cases: {columns: icd10, codes: [E10, E1]}}}", r"Write E1\* for all that start"),
        ("{x: {cases: {columns: icd10, codes: [E10, I60-I64]}}}", "I60-I64 .* is a range"),
        ("{x: {cases: {columns: icd10, codes: Z99}}}", "No one has any of the codes Z99"),
        ("{x: {residual: age, adjust_for: age}}", "explain it completely"),
    ],
)
def test_faults_are_named(tmp_path, rule, message):
    with pytest.raises(InputError, match=message):
        values_of(tmp_path, yaml.safe_load(rule))


@pytest.mark.parametrize(
    "path", sorted((ROOT / "config/examples").glob("*.yaml")), ids=lambda path: path.name
)
def test_the_papers_example_configs_are_valid(path):
    config = load_config(path)
    assert config.qc.min_hwe_p == {"clarke": 1e-15, "monti": 1e-5}[config.qc.preset]
    for name in config.phenotype_sets:
        assert Plan(config)[Phenotypes].cohort_settings(name)["derived"]
