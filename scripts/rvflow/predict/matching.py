"""Finding the genotyped variant, and the allele of it, that each row of a scoring file means."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.formats.dosages import Dosages
from rvflow.predict.scoring_files import NO_POSITION, ScoringFile
from rvflow.runtime.errors import InputError, Problems
from rvflow.runtime.left_out import leave_out
from rvflow.runtime.progress import progress

log = logging.getLogger(__name__)
USED = ["matched", "matched_on_other_strand"]
UNUSED = {
    "absent": "not among the genotypes",
    "other_alleles": "genotyped with other alleles",
    "strand_ambiguous": "A/T or C/G of unknown strand",
    "several_variants": "ambiguous between several variants",
    "duplicate": "listed twice",
    "haplotype_or_interaction": "haplotypes or interactions",
}
COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
FEWEST_TO_SHOW_A_STRAND, ONE_STRAND = 10, 0.99
FEWEST_TO_SHOW_A_BUILD = 5
MOST_OTHER_ALLELES = 0.25  # among the rows whose position is genotyped


def match_scoring_files(
    scoring_files: Mapping[str, str | Path],
    call_format: str,
    call_files: Sequence[Sequence[Path]],
    min_matched: float,
    strand_ambiguous: str,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Match each trait's scoring file to the genotypes, and return the weights and the counts.

    The weights have the columns that `match` gives, and `trait`. The counts have a row for each
    trait, and a column for each fate in USED and UNUSED. A file is refused if it is of another
    genome build, or if less than the fraction `min_matched` of its rows is used.
    """
    variants = _candidates(list(map(Path, scoring_files.values())), call_format, call_files)
    problems, weights, counts = Problems(), [], []
    traits = pd.CategoricalDtype(list(scoring_files))
    for trait, path in progress(scoring_files.items(), "scoring files"):
        matched, fates = match(ScoringFile(Path(path)).read(), variants, strand_ambiguous)
        n = fates.value_counts().reindex([*USED, *UNUSED], fill_value=0)
        unused = "; ".join(f"{n[fate]:,} {words}" for fate, words in UNUSED.items() if n[fate])
        outcome = f"{len(matched):,} of {len(fates):,} rows match. Left out: {unused or 'none'}."
        log.info(f"{path}: {outcome}")
        for fate, words in UNUSED.items():
            leave_out(path, "line", n[fate], f"they are {words}")
        if _fit_only_by_chance(n):
            problems.messages.append(
                f"{path}: {outcome} So many other alleles at genotyped positions show that it is "
                "of another genome build. Use the harmonized file of the genotypes' build."
            )
        elif len(matched) < min_matched * len(fates):
            problems.messages.append(
                f"{path}: only {outcome} Use the harmonized file of the genotypes' build and "
                "genotypes that hold its variants, such as imputed ones, or lower `min_matched`."
            )
        weights.append(matched.assign(trait=pd.Series(trait, matched.index, traits)))
        counts.append({"trait": trait, "file": Path(path).name, "n_rows": len(fates), **n})
    problems.raise_any()
    return pd.concat(weights, ignore_index=True), pd.DataFrame(counts)


def _fit_only_by_chance(n: pd.Series) -> bool:
    """Tell whether so many rows meet other alleles that the file is of another genome build.

    Among dense genotypes its positions still hit variants, and half of those have fitting alleles.
    """
    n_placed = n.sum() - n["absent"] - n["haplotype_or_interaction"]
    return n["other_alleles"] > max(MOST_OTHER_ALLELES * n_placed, FEWEST_TO_SHOW_A_BUILD)


def _candidates(
    scoring_files: Sequence[Path], call_format: str, call_files: Sequence[Sequence[Path]]
) -> pd.DataFrame:
    """Return the genotyped variants that a scoring file may mean. All would not fit in memory."""
    positions, names = pd.Index([], "int64"), pd.Index([], "str")
    for path in dict.fromkeys(scoring_files):
        rows = ScoringFile(path).read()
        positions = positions.append(pd.Index(rows["pos"])).unique()
        names = names.append([pd.Index(rows[key]) for key in ("name", "first_name")]).unique()
    pieces = []
    for number, files in enumerate(progress(call_files, "genotype files")):
        variants = Dosages(call_format, [files]).variants
        if variants.empty:
            raise InputError(f"{files[0]} has no variant with two alleles. Leave it out.")
        is_wanted = variants["pos"].isin(positions) | (names.get_indexer(variants["name"]) >= 0)
        pieces.append(variants[is_wanted].assign(file=number))
    return pd.concat(pieces, ignore_index=True)


def match(
    rows: pd.DataFrame, variants: pd.DataFrame, strand_ambiguous: str
) -> tuple[pd.DataFrame, pd.Series]:
    """Return the weights of a scoring file's usable `rows`, and the fate of every row.

    `file` and `row` place a variant among the genotypes, and `w0`, `w1` and `w2` are the score for
    that many copies of its counted allele. A fate is a name from USED or UNUSED.
    """
    fates = pd.Series("absent", rows.index, "str").where(
        rows["is_single"], "haplotype_or_interaction"
    )
    waiting, found = rows[rows["is_single"]].rename_axis("line").reset_index(), []
    sites = variants.assign(
        first_name=variants["name"],
        counted=variants["counted"].str.upper(),
        uncounted=variants["other"].str.upper(),
    )
    by_position = [] if _is_of_another_build(rows, variants) else [["key", "pos"]]
    for keys in (*by_position, ["name"], ["first_name"]):
        keyed_sites = sites[[*keys, "file", "row", "counted", "uncounted"]]
        pairs = waiting[waiting[keys[0]] != ""].merge(keyed_sites, on=keys)
        fates[pairs["line"]] = "other_alleles"
        found.append(_with_fitting_alleles(pairs))
        waiting = waiting[~waiting["line"].isin(found[-1]["line"])]
    # An array can hold one variant twice.
    pairs = pd.concat(found, ignore_index=True).drop_duplicates(["line", "counted", "uncounted"])
    pairs = pairs[pairs["flipped"] == pairs.groupby("line")["flipped"].transform("min")]

    def without(fate: str, unusable: pd.Series) -> pd.DataFrame:
        fates[pairs.loc[unusable, "line"]] = fate
        return pairs[~unusable]

    pairs = without("several_variants", pairs.duplicated("line", keep=False))
    complement = pairs["counted"].map(COMPLEMENT)
    is_ambiguous = complement == pairs["uncounted"]
    telling = pairs.loc[~is_ambiguous & pairs["is_snp"], "flipped"]
    is_told = len(telling) >= FEWEST_TO_SHOW_A_STRAND
    all_flipped, none_flipped = (
        is_told and on_strand.mean() >= ONE_STRAND for on_strand in (telling, ~telling)
    )
    follows = strand_ambiguous == "follow"
    if follows and all_flipped:
        pairs = pairs.assign(
            flipped=pairs["flipped"] | is_ambiguous, swapped=pairs["swapped"] ^ is_ambiguous
        )
    elif not (strand_ambiguous == "keep" or (follows and none_flipped)):
        pairs = without("strand_ambiguous", is_ambiguous)
    if all_flipped or none_flipped:
        # A lone allele fits any SNP on some strand. Against the file's strand, it is a third allele.
        is_lone = pairs["is_snp"] & (pairs["other"] == "") & ~is_ambiguous[pairs.index]
        pairs = without("other_alleles", is_lone & (pairs["flipped"] != all_flipped))
    pairs = without("duplicate", pairs.duplicated(["file", "row", "swapped", "model"], keep=False))
    fates[pairs["line"]] = np.array(USED)[pairs["flipped"].to_numpy(int)]
    weights = pairs[["file", "row", "w1"]].assign(
        w0=pairs["w0"].mask(pairs["swapped"], pairs["w2"]),
        w2=pairs["w2"].mask(pairs["swapped"], pairs["w0"]),
    )
    return weights, fates


def _is_of_another_build(rows: pd.DataFrame, variants: pd.DataFrame) -> bool:
    """Tell whether most variants that match by ID lie at other positions than the file gives."""
    placed = rows.loc[(rows["name"] != "") & (rows["pos"] != NO_POSITION), ["name", "pos"]]
    both = placed.merge(variants[["name", "pos"]].drop_duplicates("name"), on="name")
    return (both["pos_x"] != both["pos_y"]).sum() > max(len(both) / 2, FEWEST_TO_SHOW_A_BUILD)


def _with_fitting_alleles(pairs: pd.DataFrame) -> pd.DataFrame:
    """Keep the pairs of row and variant whose alleles fit, and say how they do.

    `swapped` means that the effect allele is not the counted one, and `flipped` that the row is on
    the other strand.
    """
    columns = ["effect", "other", "counted", "uncounted"]
    kinds = pairs[columns].drop_duplicates()
    fits = [
        (*alleles, *fit) for alleles in kinds.itertuples(index=False) if (fit := _fit(*alleles))
    ]
    flags = ["swapped", "flipped", "is_snp"]
    types = dict.fromkeys(columns, "str") | dict.fromkeys(flags, "bool")
    return pairs.merge(pd.DataFrame(fits, columns=list(types)).astype(types), on=columns)


def _fit(effect: str, other: str, counted: str, uncounted: str) -> tuple[bool, bool, bool] | None:
    strands = [(counted, uncounted)]
    if is_snp := counted in COMPLEMENT and uncounted in COMPLEMENT:
        strands.append((COMPLEMENT[counted], COMPLEMENT[uncounted]))
    for flipped, alleles in enumerate(strands):
        for swapped in (0, 1):
            if effect == alleles[swapped] and (not other or alleles[~swapped] in other.split("/")):
                return bool(swapped), bool(flipped), is_snp
    return None
