"""The account of what was left out: collecting it, and that it adds up to the inputs."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from helpers import genes_on_disk
from rvflow.association.engine import load_method
from rvflow.association.losses import enter_untested, enter_variants
from rvflow.qc.summary import distributions
from rvflow.report.account import TABLE, remove_table, write_account
from rvflow.runtime.left_out import LeftOut, collecting, counting_part, leave_out
from rvflow.runtime.left_out.account import MOST_LINES_OF_A_UNIT, Account
from rvflow.runtime.left_out.records import FOLDER, account_of, save_entries
from rvflow.runtime.parallel import in_parallel
from rvflow.store.annotations import KIND, save_annotations
from rvflow.store.frames import load_frame

UNMATCHED = "they match nothing"


def job(output, inputs, set_name, *entries):
    with collecting() as tally:
        for entry in entries:
            leave_out(*entry)
    save_entries([Path(output)], inputs, set_name, tally)


def test_workers_parts_add_up_and_their_repeats_count_once():
    def work(part):
        leave_out("list", "person", 3, UNMATCHED)
        with counting_part(part):
            leave_out("calls", "line", 2, UNMATCHED)
            leave_out("calls", "line", 2, UNMATCHED)
            leave_out("calls", "line", 0, "nothing")

    with collecting() as tally:
        list(in_parallel(work, range(200), 3))
    assert sorted(tally) == [("calls", "line", 400, UNMATCHED), ("list", "person", 3, UNMATCHED)]


def test_a_result_has_the_entries_of_the_jobs_that_led_to_it_and_no_others(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    listed, dropped = LeftOut("list", "line", 3, UNMATCHED), LeftOut("old", "line", 9, UNMATCHED)
    job("block1", ["/user/1.vcf"], "", listed)
    job("block2", ["/user/2.vcf"], "", listed, dropped)
    job("store", ["block1", "block2"], "")
    job("a/cohort", ["store"], "a", listed, ("table", "person", 5, UNMATCHED))
    assert account_of(["a/cohort"]) == (
        {"": [listed, dropped], "a": [("table", "person", 5, UNMATCHED)]},
        [],
    )
    job("store", ["block1"], "")  # the config no longer names the second file
    job("a/cohort", ["store"], "a", ("table", "person", 4, UNMATCHED))
    assert account_of(["a/cohort"]).by_set == {
        "": [listed],
        "a": [("table", "person", 4, UNMATCHED)],
    }
    shutil.rmtree(FOLDER)
    assert "incomplete" in next(account_of(["a/cohort"]).warnings())


def test_a_users_file_of_the_tables_name_stays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job("store", [], "", ("list", "person", 1, UNMATCHED))
    assert f"  list: 1 person, because {UNMATCHED}" in list(write_account([Path("store")]))
    assert TABLE.read_text().splitlines()[1:] == [f"\tlist\tperson\t1\t{UNMATCHED}"]
    remove_table()
    assert not TABLE.exists()
    TABLE.write_text("mine\n")
    assert "is not rvflow's" in list(write_account([Path("store")]))[-1]
    assert TABLE.read_text() == "mine\n"


def test_a_biobanks_last_lines_are_few():
    files = [LeftOut(f"/calls/b{n:04}.vcf", "line", 2, UNMATCHED) for n in range(3000)]
    traits = [LeftOut("traits", "trait", 1, f"reason {n}") for n in range(2000)]
    lines = list(Account.of({"": files, "a": traits}).lines())
    assert lines[1] == f"  b0000.vcf and 2,999 more, summed: 6,000 lines, because {UNMATCHED}"
    assert len(lines) == MOST_LINES_OF_A_UNIT + 4
    assert lines[-1] == f"  and {2000 - MOST_LINES_OF_A_UNIT:,} traits in further entries"


def test_many_lost_lines_do_not_hide_a_lost_trait():
    files = [LeftOut("a.tsv", "line", 2, f"reason {n}") for n in range(100)]
    lines = Account.of({"a": [*files, LeftOut("ldl", "trait", 1, "it does not vary")]}).lines()
    assert list(lines)[-1] == "  ldl: 1 trait, because it does not vary"


def test_a_variant_in_two_genes_counts_once_and_only_if_neither_tests_it(tmp_path):
    genotypes = np.zeros((100, 5))
    genotypes[0, 1:] = genotypes[:30, 1] = 1  # the first has no carrier, and the second is common
    rows = pd.DataFrame(
        {"gene_id": "A", "CADD_PHRED": [9, 1, 5, np.nan, 9], "is_plof": [1, 1, 1, 1, 0]}
    )
    source, genes = genes_on_disk(tmp_path, genotypes, rows, max_maf=0.1)
    method = load_method("burden_skat", source, {"masks": {"plof": "is_plof"}})

    def counts(genes):
        with collecting() as tally:
            enter_variants(source, genes, [method])
        return [(entry.number, entry.reason.split()[1]) for entry in tally]

    assert counts(genes) == [(1, "one"), (1, "MAF"), (1, "CADD_PHRED"), (1, "belong")]
    [file] = source.annotations.iterdir()
    first = load_frame(file, KIND)
    second = first.assign(gene_id="B", is_plof=1 - first["is_plof"])
    save_annotations(source.annotations, "1", pd.concat([first, second]))
    both = pd.concat([genes, genes.assign(gene_id="B")])
    assert counts(both) == [(1, "one"), (1, "MAF"), (1, "CADD_PHRED")]


def test_genes_and_traits_without_a_test():
    results = pd.DataFrame(
        {
            "method": "m",
            "trait": list("xxxyyy"),
            "gene_id": list("ABCABC"),
            "n_variants": [4, 2, 0] * 2,
            "log_p": [-1.0, *[np.nan] * 5],
        }
    )
    with collecting() as tally:
        enter_untested(results)
    assert [(entry.unit, entry.number) for entry in tally] == [
        ("gene", 1),
        ("gene", 1),
        ("trait", 1),
    ]


@given(st.lists(st.integers(0, 12), min_size=4, max_size=4).filter(lambda sizes: sum(sizes) >= 5))
def test_the_total_gives_away_no_small_group_of_a_histogram(sizes):
    table = distributions(Counter(), np.repeat([0, 0.002, 0.02, 0.5], sizes))
    shown = table.loc[table["measure"] == "sample_missingness", "count"]
    assert not shown.between(1, 4).any()
    assert not 1 <= sum(sizes) - shown.sum() <= 4
    assert shown.isna().any() == any(1 <= size <= 4 for size in sizes)
