"""Names of the annotation columns, spelt as upstream DeepRVAT spells them."""

VARIANT_KEY = ["chrom", "pos", "ref", "alt"]
STORE_ROW = "variant"
IDENTIFIERS = [*VARIANT_KEY, "gene_id", STORE_ROW]

PLOF_TERMS = [
    "splice_acceptor_variant",
    "splice_donor_variant",
    "stop_gained",
    "frameshift_variant",
    "stop_lost",
    "start_lost",
]
MODEL_TERMS = [
    *PLOF_TERMS,
    "inframe_insertion",
    "inframe_deletion",
    "missense_variant",
    "protein_altering_variant",
    "splice_region_variant",
]
TERMS = [*MODEL_TERMS, "synonymous_variant"]


def consequence(term: str) -> str:
    """Return the name of the 0/1 column for a consequence term, such as `stop_gained`."""
    return f"Consequence_{term}"


PLOF = "is_plof"
MISSENSE = consequence("missense_variant")
EXTERNAL_MAF = "external_MAF"
CADD_PHRED = "CADD_PHRED"
CADD = ["CADD_raw", CADD_PHRED]
SIFT, POLYPHEN, SPLICEAI = "sift_score", "polyphen_score", "SpliceAI_delta_score"
CONDEL, PRIMATEAI = "condel_score", "PrimateAI_score"
ABSPLICE, ALPHAMISSENSE = "AbSplice_DNA", "alphamissense"
DEEPSEA = [f"DeepSEA_PC_{number}" for number in range(1, 7)]
PROTEIN_POSITION = "protein_position"
DEEPRIPE_TRACKS = [
    *["QKI_lip_hg2", "QKI_clip_k5", "KHDRBS1_clip_k5", "ELAVL1_parclip"],
    *["TARDBP_parclip", "HNRNPD_parclip", "MBNL1_parclip", "QKI_parclip"],
]
DEEPRIPE_PLUS = [f"DeepRipe_plus_{track}" for track in DEEPRIPE_TRACKS]
DEEPRIPE = [f"DeepRipe_{track}" for track in DEEPRIPE_TRACKS]  # on the gene's own strand
# The entry under `annotations` that gives each published score.
SOURCE_OF = {
    **dict.fromkeys(CADD, "cadd"),
    **dict.fromkeys([SIFT, POLYPHEN], "vep"),
    **dict.fromkeys(DEEPSEA, "deepsea"),
    **dict.fromkeys([*DEEPRIPE_PLUS, *DEEPRIPE], "deepripe"),
    CONDEL: "vep.condel",
    PRIMATEAI: "primateai",
    ABSPLICE: "absplice",
    ALPHAMISSENSE: "alphamissense",
    SPLICEAI: "spliceai",
    EXTERNAL_MAF: "gnomad",
}
CONSEQUENCES = [*map(consequence, TERMS), PROTEIN_POSITION]
BUILT_IN = ["AF", "MAF", "MAF_MB", PLOF, *CONSEQUENCES]
AMINO_ACIDS = "amino_acids"
GENE_CONTEXT = ["gene_name", "strand", "transcript_id", AMINO_ACIDS]  # for sources, not results
# DeepRVAT and STAAR use these only if the config names them.
NOT_SCORES = ["AF", "MAF", EXTERNAL_MAF, PROTEIN_POSITION, *DEEPRIPE]
PAIR = ["trait", "gene_id"]
