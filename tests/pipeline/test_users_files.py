"""rvflow removes only what it made, erases all of that on a withdrawal, and never mixes two runs."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from helpers import write_store
from rvflow import api
from rvflow.deeprvat.export_scores import current_blocks
from rvflow.deeprvat.folds import cohort_tag
from rvflow.pipeline.upkeep.erasure import erase_logs, erase_personal_files
from rvflow.pipeline.upkeep.first_release import move_unfiltered_tests, record_outdated_files
from rvflow.pipeline.upkeep.guard import check_are_results, check_can_replace, check_inputs_survive
from rvflow.pipeline.upkeep.outdated import move_aside
from rvflow.pipeline.upkeep.ownership import UsersInputs, claim_log
from rvflow.runtime import checksums
from rvflow.runtime.checksums import read_record, record_checksums
from rvflow.runtime.errors import InputError
from rvflow.runtime.files import STORE, files_at, new_folder
from rvflow.runtime.lineage import Lineage, describe_sources
from rvflow.store.annotations import annotation_files
from rvflow.store.scores import save_scores

LOG = "2025-01-01 10:00:00,123 ERROR S03 occurs twice\n"
SCORES = "s/per_person/scores/1-of-1.h5"


@pytest.fixture(autouse=True)
def in_output_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text="text"):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def finish(output, *inputs):
    """Record an output as its job does."""
    record_checksums(Path(output), describe_sources(map(Path, inputs)))


def finish_as_first_release(output):
    finish(output)
    write(f".checksums/{output}.json", json.dumps(read_record(Path(output)).checksums))


def never(_):
    return False


def visible_files():
    return {str(path) for path in files_at(Path()) if path.parts[0] != ".checksums"}


@pytest.mark.parametrize("record", [finish, finish_as_first_release])
def test_a_folder_is_replaced_only_while_it_holds_nothing_of_the_users(record):
    folder, index = Path("reference"), write("reference/genome.fa.fai")
    Path("reference/genome.fa").symlink_to(write("my.fa").absolute())
    with pytest.raises(InputError, match=r"reference/genome\.fa, "):
        check_are_results([folder], never)
    check_can_replace([folder], [], lambda _: True)  # a killed job left it
    record(folder)
    write("reference/.snakemake_timestamp")
    os.utime(index, (0, 0))
    check_can_replace([folder], [], never)

    Path("reference/mine").symlink_to("elsewhere")
    write("reference/panels/mine.tsv")
    index.write_text("edit")
    check_are_results([folder], never)
    with pytest.raises(InputError, match=r"fai, reference/mine, reference/panels/mine\.tsv in"):
        check_can_replace([folder], [], lambda _: True)


def test_a_users_log_is_not_overwritten():
    check_can_replace([], [write("logs/a.log", LOG), write("logs/b.log", "")], never)
    with pytest.raises(InputError, match=r"logs/c\.log"):
        check_can_replace([], [write("logs/c.log", "my notes")], never)


def test_an_input_in_the_place_of_an_output_is_found_through_links(tmp_path):
    Path("store.h5").symlink_to(write(STORE).absolute())
    inputs = UsersInputs([str(tmp_path / "store.h5"), str(write("reference/my.fa").absolute())])
    check_inputs_survive(inputs, [write("genes.parquet")])
    for output in (STORE, "reference"):
        with pytest.raises(InputError, match="the run would replace"):
            check_inputs_survive(inputs, [Path(output)])


def test_moving_aside_leaves_the_users_files_at_both_ends():
    folder = Path("s/figures")
    for text in ("first", "second"):
        write("s/figures/plot.svg", text)
        finish(folder)
        assert move_aside(folder, read_record(folder))
    assert visible_files() == {"outdated/s/figures/plot.svg"}
    assert Path("outdated/s/figures/plot.svg").read_text() == "second"

    write("s/figures/plot.svg")
    finish(folder)
    mine = {str(write("s/figures/mine.png")), str(write("outdated/s/figures/old.png"))}
    move_aside(folder, read_record(folder))
    assert visible_files() == {*mine, "outdated/s/figures.1/plot.svg"}


def test_erasure_takes_every_personal_file_of_rvflow_and_no_other(tmp_path):
    for name in [
        "s/per_person/any_new_name",
        "dropped/per_person/scores/1.h5",
        "s/per_person/moved",
    ]:
        finish(write(name))
    move_aside(Path("s/per_person/moved"), read_record(Path("s/per_person/moved")))
    write("per_person/blocks/a/0001.h5")
    finish_as_first_release("per_person/blocks/a")
    finish_as_first_release(write("s/per_person/old.tsv"))
    Path("s/per_person/old.tsv").rename("outdated/s/per_person/old.tsv")
    record_outdated_files()
    finish(write("s/per_person/old.tsv", "made again"))
    write("s/per_person/.draft-0a1b2c3d-x/people.tsv")
    killed = write("s/per_person/killed.h5")
    finish(an_input := write("s/per_person/folds.tsv"))
    finish(write("s/genes.tsv"))
    write(".checksums/per_person/temporary.json")
    write("other_study/.snakemake/metadata/x")
    write("other_study/per_person/.draft-0a1b2c3d-x/genotypes.h5")
    mine = [write("per_person/my_cv_folds.tsv"), write("per_person/blocks/a/notes.txt")]
    others = {name for name in visible_files() if name.startswith("other_study")}

    stayed = erase_personal_files(UsersInputs([str(tmp_path / an_input)]), killed.__eq__)
    assert sorted(stayed) == sorted([*mine, an_input])
    assert visible_files() == {*map(str, stayed), "s/genes.tsv", *others}


def test_erasure_follows_a_set_whose_folder_was_renamed():
    write("s/per_person/loco/1.loco")
    for output in ["s/per_person/loco", write(SCORES), write("s/per_person/people.tsv")]:
        finish(output)
    Path("s").rename("kept")
    mine = [write("kept/per_person/loco/notes.txt"), write("kept/per_person/people.tsv", "edit")]
    assert sorted(erase_personal_files(UsersInputs([]), never)) == mine
    assert not Path("kept/per_person/scores").exists()


def test_the_first_releases_unfiltered_tests_move_under_per_person_and_can_be_erased():
    made = ["unnamed/work/staar/1-of-2.parquet", "s/work/monti_pooled/1-of-1.parquet"]
    others = ["s/work/snps/1-of-1.parquet", "s/work/genes.parquet"]
    for name in made + others:
        finish_as_first_release(write(name))
    made.append(str(write("outdated/s/work/deeprvat/1-of-1.parquet")))
    others += [str(write(f"{top}s/work/staar/mine.parquet")) for top in ("", "outdated/")]
    others.append(str(write("other_study/s/work/staar/1-of-1.parquet")))

    assert set(map(str, move_unfiltered_tests())) == set(made)
    assert visible_files() == {*others, *(f"outdated/per_person/{name}" for name in made)}
    assert erase_personal_files(UsersInputs([]), never) == []
    assert visible_files() == set(others)


def test_erasure_takes_the_logs_of_rvflows_jobs_and_no_other():
    write("logs/old/fit_null_models.log", LOG)
    write("logs/filter_block/chr1.log", LOG)
    write("slurm/rule_fit_null_models/old/17.log", "S03")
    runs = [write("1.snakemake.log", "Error in rule filter_block:"), write("2.snakemake.log")]
    claim_log(write("logs/s/plink/1.log", "Duplicate ID S03"))
    mine = [write("logs/my_script.log", LOG), write("logs/filter_block/notes.log")]
    erase_logs({"fit_null_models", "filter_block"}, runs, Path("slurm"))
    assert visible_files() == {*map(str, mine), "2.snakemake.log"}


def test_a_file_saved_in_a_commands_folder_meanwhile_is_kept():
    with pytest.raises(InputError, match="not empty"), new_folder(Path("export")):
        write("export/mine.txt")
    assert visible_files() == {"export/mine.txt"}


def test_a_users_table_among_the_annotations_is_not_read():
    made = write("annotations/chr1.parquet")
    finish("annotations")
    write("annotations/chr1_backup.parquet")
    assert annotation_files(Path("annotations")) == [made]


def test_an_output_is_current_only_with_the_same_content_in_the_same_roles(tmp_path):
    keep, remove = write(tmp_path / "a/ids", "1"), write(tmp_path / "b/ids", "2")
    finish(write(STORE))
    finish(write("cohort"), STORE, keep, remove)
    moved = write(tmp_path / "c/ids", "1")
    assert Lineage().is_made_from("cohort", [Path(STORE), moved, remove])
    assert not Lineage().is_made_from("cohort", [Path(STORE), remove, keep])
    assert not Lineage().is_made_from("cohort", [Path(STORE), keep])
    finish(write(STORE, "next"))
    assert not Lineage().is_made_from("cohort", [Path(STORE), keep, remove])


def test_a_copied_large_file_is_read_in_full_by_one_job_only(monkeypatch):
    monkeypatch.setattr(checksums, "MOST_BYTES_REREAD", 0)
    finish(store := write(STORE))
    os.utime(store, (0, 0))
    checksums.verify_checksums(store)
    monkeypatch.setattr(checksums, "_crc", lambda _: pytest.fail("read again"))
    checksums.verify_checksums(store)


def store_of(*samples, path=STORE):
    return write_store(Path(path), np.ones((len(samples), 2)), list(samples))


def current_scores():
    return current_blocks(Path(), Path(SCORES).parent, Path("s/run.json"))


def score(*samples):
    save_scores(Path(SCORES), [], cohort_tag(samples, 2))
    finish(SCORES, STORE, "s/model")


@pytest.mark.parametrize("fault", ["new store", "new model", "swapped by hand", "no records"])
def test_scores_of_another_store_or_model_are_refused(fault):
    finish(store_of("b", "c"))
    finish(write("s/model"), STORE)
    score("b", "c")
    finish(store_of("b", "c"))  # made again, alike
    write("s/per_person/scores/copy-of-1.h5")
    assert current_scores() == [Path(SCORES)]
    if fault == "new model":
        finish(write("s/model", "next"), STORE)
    else:
        store_of("a", "b")
    if fault == "new store":
        finish(STORE)
    if fault == "no records":
        shutil.rmtree(".checksums")
    with pytest.raises(InputError, match=r"run CONFIG|run again"):
        current_scores()


def test_scores_are_refused_once_the_store_behind_a_link_is_rebuilt():
    Path("per_person").mkdir()
    Path(STORE).symlink_to(store_of("b", "c", path="other.h5").absolute())
    finish(STORE)
    finish(write("s/model"), STORE)
    score("b", "c")
    assert current_scores()
    store_of("a", "b", path="other.h5")
    with pytest.raises(InputError, match=r"other\.h5, which has changed"):
        current_scores()


@pytest.mark.parametrize("rebuild", [finish, finish_as_first_release])
def test_the_first_releases_scores_are_read_until_the_store_is_rebuilt(rebuild):
    os.utime(store_of("b", "c"), (0, 0))
    finish_as_first_release(STORE)
    save_scores(Path(SCORES), [])
    os.utime(SCORES, (1, 1))
    finish_as_first_release(SCORES)
    assert current_scores()
    rebuild(store_of("a", "b"))
    with pytest.raises(InputError, match="would mix two runs"):
        current_scores()


def test_the_api_refuses_rows_of_another_stores_table():
    store = api.open_store(store_of("a", "b"))
    assert store.genotypes(store.variants[::-1]).counts.shape == (2, 2)
    with pytest.raises(InputError, match="its own tables"):
        store.genotypes(store.variants.assign(pos=[2, 3]))
