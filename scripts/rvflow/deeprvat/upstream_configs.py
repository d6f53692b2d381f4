"""Turning upstream DeepRVAT's input configs into one of rvflow's."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from rvflow.config.load import read_yaml
from rvflow.config.methods import REGENIE_SCORES
from rvflow.formats.columns import CADD
from rvflow.runtime.errors import InputError, listing
from rvflow.runtime.files import new_folder

OUTPUT, TRAINED_SET = "results", "trained"
FILE_KEYS = ["gt_filename", "variant_filename", "annotation_filename", "gene_filename"]
SHARED_KEYS = [*FILE_KEYS, "phenotype_filename"]
AS_IN_RVFLOW = {
    "collapse_method": ["sum", "max"],
    "var_weight_function": ["beta_maf"],
    "neglect_homozygous": ["false"],
}
UNCARRIED = {
    "sample_files": "write each list as text, and give it under `people: {keep: FILE}`",
    "sample_file": "write the list as text, and give it under `people: {keep: FILE}`",
    "seed_gene_results": "rvflow finds the seed genes itself; `seed_genes` takes a table of yours",
    "training": "the `paper` recipe is the published one",
    "n_repeats": "rvflow trains `folds` x `restarts` models, and uses all of a pretrained folder",
}


def convert_configs(
    paths: Sequence[Path], folder: Path, file_names: Sequence[str], model_folder: Path
) -> list[str]:
    """Write the config and links to upstream's files. Return notes on what was not carried over.

    `file_names` are the names that rvflow expects for the files of FILE_KEYS. `model_folder` is
    where a run leaves the model of TRAINED_SET, as a path from the output folder.
    """
    main, seeds = _read(paths)
    given = main or seeds
    uncarried = UNCARRIED.keys() & (main | seeds)
    if str(main.get("n_repeats")) == "30" and _is_true(main.get("use_pretrained_models")):
        uncarried.remove("n_repeats")  # the published folder has as many
    notes = [f"`{k}` is not carried over: {why}." for k, why in UNCARRIED.items() if k in uncarried]
    config = {
        "output": OUTPUT,
        "genotypes": {"deeprvat": "upstream"},
        "phenotypes": {"tables": [str(given["phenotype_filename"])]},
        "phenotype_sets": _sets(main, seeds, notes, OUTPUT / model_folder),
    }
    with new_folder(folder) as draft:
        (draft / "upstream").mkdir()
        for key, name in zip(FILE_KEYS, file_names, strict=True):
            (draft / "upstream" / name).symlink_to(given[key])
        text = yaml.safe_dump(config, sort_keys=False, default_flow_style=None, allow_unicode=True)
        (draft / "config.yaml").write_text("".join(f"# {n}\n" for n in notes) + text, "utf-8")
    return notes


def _read(paths: Sequence[Path]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the main config and that for seed genes, either of which may be empty."""
    found: dict[bool, dict[str, Any]] = {}
    for path in paths:
        content = {key: value for key, value in read_yaml(path)[0].items() if value is not None}
        is_for_seeds = "phenotypes" in content
        traits = ["phenotypes_for_association_testing", "phenotypes_for_training", "phenotypes"]
        absent = [key for key in [*SHARED_KEYS, "covariates"] if key not in content]
        if absent or content.keys().isdisjoint(traits):
            raise InputError(
                f"{path} lacks {listing(absent or traits[:1])}. Give the input config that you wrote for "
                "DeepRVAT, and not the one that it generated."
            )
        for key in content.keys() & {*SHARED_KEYS, "pretrained_model_path"}:
            content[key] = (path.parent / content[key]).resolve()
        for key in (key for key in SHARED_KEYS if not content[key].is_file()):
            raise InputError(f"{path}: {key}: {content[key]} does not exist. Correct the path.")
        if is_for_seeds in found or any(
            o[k] != content[k] for o in found.values() for k in SHARED_KEYS
        ):
            raise InputError(f"{path}: give one main config, and one for its cohort's seed genes.")
        found[is_for_seeds] = content | {"path": path}
    return found.get(False, {}), found.get(True, {})


def _sets(
    main: Mapping[str, Any], seeds: Mapping[str, Any], notes: list[str], model: Path
) -> dict[str, Any]:
    given = main or seeds
    transform = given.get("dataset_config", given).get("y_transformation")
    shared: dict[str, Any] = {
        "covariates": given["covariates"],
        "rank_normalize": transform == "quantile_transform",
    }
    if seeds:
        shared["burden_skat"] = _burden_skat(seeds, notes)
        seed_transform = seeds.get("dataset_config", seeds).get("y_transformation")
        if (seeds["covariates"], seed_transform) != (given["covariates"], transform):
            notes.append("Burden and SKAT get the main config's covariates and `y_transformation`.")
    if not main:
        seed_set = {
            "traits": seeds["phenotypes"],
            "methods": ["burden_skat"],
            "variants": {"min_cadd": None},
        }
        return {"seed_genes": seed_set | shared}
    evaluation = main.get("evaluation", {})
    shared |= {
        "methods": ["deeprvat", *["burden_skat"] * bool(seeds)],
        "variants": _thresholds(main, "association_testing_data_thresholds"),
        "alpha": float(evaluation.get("alpha", 0.05)),
        "correction": evaluation.get("correction_method", "bonferroni").lower(),
    }
    min_cadd = shared["variants"]["min_cadd"]
    if min_cadd is not None:
        notes.append("Burden and SKAT tests get the CADD filter too, as in the paper.")
    if _is_true(main.get("regenie_options", {}).get("regenie_exp")):
        shared["methods"][0] = REGENIE_SCORES
        shared["whole_genome"] = _whole_genome(main, notes)
    tested = list(main.get("phenotypes_for_association_testing", []))
    if _is_true(main.get("use_pretrained_models")):
        return {
            "tested": {"traits": tested, "pretrained": str(main["pretrained_model_path"]), **shared}
        }
    trained = list(main.get("phenotypes_for_training", tested))
    training: dict[str, Any] = {
        "recipe": "paper",
        "annotations": main.get("rare_variant_annotations"),
        "training_max_maf": _thresholds(main, "training_data_thresholds").get("max_maf", 0.01),
        "seed_alpha": float(main.get("seed_gene_results", seeds).get("alpha_seed_genes", 0.05)),
        "folds": int(main.get("cv_options", {}).get("n_folds", 5)),
    }
    if _thresholds(main, "training_data_thresholds")["min_cadd"] != min_cadd:
        notes.append("Training gets the CADD filter of association testing, and not its own.")
    if min_cadd is not None and set(CADD).isdisjoint(training["annotations"] or CADD):
        notes.append("No CADD filter applies, as CADD is not among `rare_variant_annotations`.")
    notes.append("rvflow always cross-validates, with folds of its own.")
    sets = {TRAINED_SET: {"traits": trained, **shared, "deeprvat": training}}
    if set(tested) - set(trained):
        sets["tested"] = {"traits": tested, "pretrained": str(model), **shared}
    return sets


def _whole_genome(main: Mapping[str, Any], notes: list[str]) -> dict[str, Any]:
    step1 = main["regenie_options"].get("step_1") or {}
    if "bgen" not in step1:
        raise InputError(f"{main['path']}: regenie_options lacks `step_1: {{bgen: FILE}}`. Add it.")
    notes.append(
        "REGENIE's `options` are not carried over, as rvflow sets the usual ones: see `regenie` in the "
        "docs. The .sample file must lie beside the BGEN file, under the same name."
    )
    paths = {"bgen": step1["bgen"], "snps": step1.get("snplist")}
    return {
        **{key: str((main["path"].parent / path).resolve()) for key, path in paths.items() if path},
        "program": "regenie",
        "ridge": {"block_size": int(step1.get("bsize", 1000))},
    }


def _thresholds(config: Mapping[str, Any], key: str) -> dict[str, float | None]:
    limits: dict[str, float | None] = {"min_cadd": None}
    for column, condition in config.get(key, {}).items():
        name, sign = {"MAF": ("max_maf", "<"), "CADD_PHRED": ("min_cadd", ">")}.get(
            column, ("", "")
        )
        match = re.fullmatch(rf"\s*{sign}\s*(\d*\.?\d+([eE]-?\d+)?)\s*", condition)
        if not (name and match):
            raise InputError(
                f"{config['path']}: {key}: rvflow filters by MAF < x and CADD_PHRED > x, and not by "
                f"{column} {condition}. Remove or change that line."
            )
        limits[name] = float(match[1])
    return limits


def _burden_skat(seeds: Mapping[str, Any], notes: list[str]) -> dict[str, Any]:
    test = seeds.get("test_config", {})
    for key, usual in AS_IN_RVFLOW.items():
        if str(test.get(key, usual[0])).lower() not in usual:
            notes.append(
                f"`{key}: {test[key]}` is not carried over. See `burden_skat` in the docs."
            )
    burden = "burden" if test.get("collapse_method", "sum") == "sum" else "burden_max"
    masks = {"plof": "is_plof", "missense": "Consequence_missense_variant"}
    masks["synonymous"] = "Consequence_synonymous_variant"
    kinds = seeds.get("variant_types", ["plof", "missense"])
    if strays := [kind for kind in kinds if kind not in masks]:
        raise InputError(
            f"{seeds['path']}: rvflow has no variant type {listing(strays)}. Remove it."
        )
    notes.append(
        "Burden and SKAT have the paper's Beta(1, 25) weights, which upstream's code has not."
    )
    return {
        "tests": [
            burden if name == "burden" else name
            for name in seeds.get("test_types", ["burden", "skat"])
        ],
        "masks": {kind: masks[kind] for kind in kinds},
        "max_mafs": [float(seeds.get("rare_maf", 0.001))],
        "collapse_mac": int(test.get("min_mac", 10)),
    }


def _is_true(text: object) -> bool:
    return str(text).lower() in ("true", "yes", "on")
