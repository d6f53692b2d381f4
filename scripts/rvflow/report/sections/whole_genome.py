"""How much of each trait the whole-genome model explains."""

from rvflow.formats.tables.result_tables import read_table
from rvflow.report.elements import Run, Section, Table, Text

PLACE = 25
EXPLAINED = "Variance explained"


def section(run: Run) -> Section | None:
    """Return the section on the whole-genome model, or None if the set has none."""
    if (path := run.path("whole_genome")) is None:
        return None
    model, rule = run.settings["whole_genome"], run.settings["whole_genome"]["select"]
    source = "an earlier step 1 in REGENIE's format"
    if not model["predictions"]:
        by_regenie = model["program"] == "regenie"
        source = (
            f"stacked ridge regressions in {'REGENIE' if by_regenie else 'rvflow'}, on blocks of at least "
            f"{model['ridge']['block_size']:,} autosomal SNPs with MAF of at least {rule['min_maf']:g}, a "
            f"minor allele count of at least {rule['min_mac']}, at most {rule['max_missing']:.0%} of "
            f"calls missing and Hardy-Weinberg p of at least {rule['min_hwe_p']:g}"
        )
        if by_regenie:
            source += (
                f", pruned with plink2 (--indep-pairwise {run.settings['regenie']['pruning']})"
            )
    table = read_table(path).set_axis(["Trait", "People", EXPLAINED], axis=1)
    return Section(
        "Whole-genome model",
        [
            Text(
                "Each test allows for what common SNPs on the other chromosomes predict. The percentage is of "
                "the variance that the covariates leave. With few people it is too high."
            ),
            Table(table, formats={EXPLAINED: "{:.1%}"}),
        ],
        methods=[
            "To allow for relatedness and population structure, each null model had a "
            f"leave-one-chromosome-out prediction as its offset (Mbatchou et al. 2021), from {source}."
        ],
    )
