"""The methods paragraph, written from the settings that were used."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rvflow.config.declaration import SetRecord
from rvflow.config.methods import METHODS
from rvflow.config.prose import joined
from rvflow.report.elements import Run, Section
from rvflow.report.labels import corrected_over, counted
from rvflow.report.references import REFERENCES

Settings = Mapping[str, Any]
VEP, SPLICEAI = "Ensembl VEP (McLaren et al. 2016)", "SpliceAI (Jaganathan et al. 2019)"
SOURCES = {
    "vep": VEP,
    "vep_output": VEP,
    "cadd": "CADD (Rentzsch et al. 2019)",
    "alphamissense": "AlphaMissense (Cheng et al. 2023)",
    "primateai": "PrimateAI (Sundaram et al. 2018)",
    "absplice": "AbSplice (Wagner et al. 2023)",
    "gnomad": "gnomAD's frequencies (Karczewski et al. 2020)",
    "spliceai": SPLICEAI,
    "spliceai_network": SPLICEAI,
    "deepripe": "DeepRiPe (Ghanbari and Ohler 2020)",
    "deepsea": "principal components of DeepSEA (Zhou and Troyanskaya 2015)",
    "tables": "tables supplied with the cohort",
}
BINARY_TESTS = {
    "saddlepoint": "a saddlepoint approximation (Dey et al. 2017)",
    "firth": "Firth's penalised likelihood (Firth 1993)",
}


class MethodsParagraph(NamedTuple):
    """The text, and each paper that it cites, by the words that cite it."""

    text: str
    references: dict[str, str]


def methods_paragraph(run: Run, sections: Sequence[Section]) -> MethodsParagraph:
    """Describe the analysis from its recorded settings, with the sentences that sections add."""
    settings = run.record["settings"]
    text = " ".join(
        [
            *_calls(settings),
            *_annotation(settings),
            *_people(run),
            *_variants(run),
            *_learned_scores(run),
            *_tests(run),
            *_significance(run),
            *_conditioning(run.settings["conditional"]),
            *(sentence for section in sections for sentence in section.methods),
            f"The analysis ran in rvflow {run.record['rvflow_version']}, a Snakemake workflow "
            "(Mölder et al. 2021).",
        ]
    )
    papers = ChainMap(REFERENCES, *(dict(method.references) for method in METHODS.values()))
    cited = {name: paper for section in sections for name, paper in section.references.items()}
    cited |= {name: paper for name, paper in papers.items() if name in text}
    return MethodsParagraph(text, dict(sorted(cited.items())))


def _percent(fraction: float) -> str:
    return f"{100 * fraction:g}%"


def _calls(settings: Settings) -> Iterator[str]:
    qc, genotypes = settings["qc"], settings["genotypes"]
    if genotypes["store"] or genotypes["deeprvat"]:
        yield "Genotypes were taken as given, with no further quality control."
        return
    rules = [f"under {_percent(qc['max_variant_missing'])} of calls missing"]
    if genotypes["vcf"]:
        rules.insert(0, f"a FILTER of {' or '.join(['PASS', 'none', *qc['keep_filters']])}")
    if qc["min_hwe_p"]:
        rules.append(f"a Hardy-Weinberg p-value above {qc['min_hwe_p']:g}")
    if genotypes["vcf"] and qc["use_depths"]:
        yield (
            f"Where the files gave read depths, calls below {qc['min_depth_snp']} reads for SNPs or "
            f"{qc['min_depth_indel']} for indels were set to missing, and a variant needed "
            f"{qc['coverage_depth']} reads in {_percent(qc['min_coverage'])} of people, and a "
            f"homozygote or an allele balance above {qc['min_balance_snp']:g} "
            f"({qc['min_balance_indel']:g} for indels) in a heterozygote."
        )
    yield f"{'Autosomal variants' if qc['autosomes_only'] else 'Variants'} were kept with {joined(rules)}."
    if qc["max_sample_missing"] < 1:
        yield f"People with over {_percent(qc['max_sample_missing'])} of calls missing were removed."


def _annotation(settings: Settings) -> Iterator[str]:
    annotations = settings["annotations"]
    sources = [name for key, name in SOURCES.items() if annotations[key]] + list(
        annotations["scores"]
    )
    if settings["genotypes"]["deeprvat"]:
        sources.insert(0, "the annotations that came with the genotypes")
    else:
        yield f"A variant was assigned to each gene with an exon within {annotations['exon_distance']} bp."
        if annotations["exon_sources"]:
            yield f"Only exons from {joined(annotations['exon_sources'])} counted."
        if VEP not in sources:
            sources.insert(0, "consequences from the gene model")
    yield f"Variants were annotated with {joined(sources)}."


def _people(run: Run) -> Iterator[str]:
    record, chosen = run.record, run.settings
    left_out = [f"{n:,} {step}" for step, n in record["people_left_out"].items() if n]
    n_binary = sum(trait["n_cases"] is not None for trait in record["traits"].values())
    n_quantitative = len(record["traits"]) - n_binary
    yield (
        f"We analysed {record['n_people']:,} people"
        f"{f', after leaving out {joined(left_out)}' if left_out else ''}."
    )
    scale = "rank-normalised" if chosen["rank_normalize"] else "untransformed"
    models = [
        f"{model} regression for {counted(n, kind)}"
        for model, n, kind in [
            ("linear", n_quantitative, f"{scale} quantitative trait"),
            ("logistic", n_binary, "binary trait"),
        ]
        if n
    ]
    covariates = joined(record["covariates"] or ["no covariates"])
    yield f"We used {joined(models)}, adjusted for {covariates}."
    in_regenie = [METHODS[name].runs_in_regenie for name in chosen["methods"]]
    if not all(in_regenie):
        yield from _tails(chosen, n_binary, n_quantitative)
    if n_binary and any(in_regenie):
        options = chosen["regenie"]["binary_options"] or "no correction"
        yield f"REGENIE tested binary traits with {options}."


def _tails(chosen: Settings, n_binary: int, n_quantitative: int) -> Iterator[str]:
    if not chosen["correct_tails"]:
        yield "P-values were large-sample approximations, with no correction of their tails."
        return
    if n_binary:
        yield (
            "For binary traits, small p-values of burden and score tests came from "
            f"{BINARY_TESTS[chosen['binary_test']]}, and those of kernel tests from a convolution of "
            "the carriers' risks."
        )
    if n_quantitative:
        yield "Where residuals were skewed or heavy-tailed, small p-values allowed for their distribution."


def _variants(run: Run) -> Iterator[str]:
    yield f"Qualifying variants had {_filter(run.record['tested_variants'])}."
    if n_pruned := sum(run.record["pruned_variants"].values()):
        yield (
            f"We left out {counted(n_pruned, 'variant')} whose frequency or missingness differed "
            f"between ancestries (Fisher's exact p < {run.settings['pruning']['p']:g})."
        )


def _filter(described: str) -> str:
    return joined(rule for rule in described.split("; ") if not rule.startswith("no "))


def _learned_scores(run: Run) -> Iterator[str]:
    record, chosen = run.record, run.settings
    if "model_inputs" not in record:
        return
    inputs = counted(len(record["model_inputs"]), "annotation")
    if training := record.get("training"):
        model = chosen["deeprvat"]
        seeds = (
            "from a given list"
            if chosen["seed_genes"]
            else f"chosen by burden/SKAT at an adjusted p below {model['seed_alpha']:g}"
        )
        recipe = {"default": "rvflow's default recipe", "paper": "the paper's recipe"}
        yield (
            f"DeepRVAT (Clarke et al. 2024) was trained on {inputs} of variants with "
            f"{_filter(training['variants'])}, in {counted(training['n_seed_genes'], 'seed gene')} of "
            f"{counted(len(training['traits']), 'trait')}, {seeds}. We fitted "
            f"{counted(model['restarts'], 'network')} in each of {model['folds']} folds with "
            f"{recipe[model['recipe']]}, and scored each person with those that had not seen them."
        )
    else:
        n_seen = record["people_scored_out_of_fold"]
        yield (
            f"Gene impairment scores came from {counted(record['n_models'], 'pretrained DeepRVAT network')} "
            f"(Clarke et al. 2024) on {inputs}"
            f"{'; people who had trained them were scored out of fold' if n_seen else ''}."
        )


def _tests(run: Run) -> Iterator[str]:
    chose_seed_genes = "training" in run.record and not run.settings["seed_genes"]
    record = SetRecord(run.settings, run.record["masks"], chose_seed_genes)
    methods = [method for method in METHODS.values() if method.was_run(record)]
    for method in methods:
        yield from method.methods_text(record)
    for method in methods:
        yield from method.filter_text(record)


def _significance(run: Run) -> Iterator[str]:
    chosen = run.settings
    if chosen["min_carriers"] > 1:
        yield f"Tests of fewer than {chosen['min_carriers']} carriers were left out."
    if not all(METHODS[name].tests_scores for name in chosen["methods"]):
        yield "Where a method had several tests of a gene, the smallest p-value was multiplied by their number."
    rule = (
        f"at a false discovery rate of {chosen['alpha']:g} (Benjamini and Hochberg 1995)"
        if chosen["correction"] == "fdr"
        else f"at a Bonferroni-corrected p below {chosen['alpha']:g}"
    )
    yield f"Genes were called significant {rule}, over {corrected_over(chosen['correction'])}."


def _conditioning(conditional: Settings | None) -> Iterator[str]:
    if conditional is None:
        return
    given, select = "the variants of a given list", conditional["select"]
    if not conditional["variants"]:
        leads = f"the lead variants of clumps (r² {select['clump_r2']:g}, {select['clump_kb']} kb)"
        origin = "the gene" if select["choose"] == "clumped" else "the gene's start"
        near = (
            ""
            if select["window"] is None
            else f", within {select['window'] / 1000:g} kb of {origin}"
        )
        given = (
            f"{leads if select['choose'] == 'clumped' else 'the best variant'} with a GWAS p below "
            f"{select['max_p']:g} and a MAF above {select['min_maf']:g}{near}"
        )
    yield f"Each discovery was tested again, conditional on {given}."
