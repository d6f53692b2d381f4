"""Where each annotation resource is published, under which licence, and its checksums."""

from typing import Literal, NamedTuple

GENCODE = "https://ftp.ebi.ac.uk/pub/databases/gencode/Gencode_human/release_47"
VEP_RELEASE = 115  # the same as in envs/vep.yaml
ENSEMBL = f"https://ftp.ensembl.org/pub/release-{VEP_RELEASE}/variation/indexed_vep_cache"
CADD = "https://krishna.gs.washington.edu/download/CADD/v1.6"  # the published weights' version
GOOGLE, GITHUB = "https://storage.googleapis.com", "https://raw.githubusercontent.com"
CONDEL = (
    f"{GITHUB}/Ensembl/VEP_plugins/a12711ff4e939916ad0baf7a0c6c703b0876d2d3/config/Condel/methdist"
)
DEEPRIPE = (
    f"{GITHUB}/HealthML/faatpipe/3f647324a78380eed7b921713a2a50b1ae7297f9/data/deepripe_models"
)
CONDEL_BLOBS = {
    "polyphen.data": "4dce5fd18fa10fbfd9af2cded8e3081578a75824",
    "sift.data": "06a0cbabc3fcdc69e502bbbd91daca4cbe67d074",
}
DEEPRIPE_BLOBS = {
    "eclip_model_encodeHepG2_high1_seq.h5": "cb80f615d6a937f00d03c041c1e6838503f85a3f",
    "eclip_model_encodeHepG2_high2_seq.h5": "2a9dbfdf2c73282178f1fadf49aab5ee9393abd8",
    "eclip_model_encodeHepG2_low_seq.h5": "c779087d99c9f8814fd7dc71007a228f943f5080",
    "eclip_model_encodeHepG2_mid1_seq.h5": "a5cace3e575fb87d91acf13cfce173daef1b7f5b",
    "eclip_model_encodeHepG2_mid2_seq.h5": "c9fb5c99f7d73c5105d1fe048b8ff2d5a650bd3b",
    "eclip_model_encodeK562_high1_seq.h5": "01685df2685a24b5f6b73eac8c716da7b1c8b765",
    "eclip_model_encodeK562_high2_seq.h5": "6d473e289da19ac7d8f4d94300698ef5a8f221a6",
    "eclip_model_encodeK562_low_seq.h5": "0b519cd7eef44ad367c02821329f5694d88347d8",
    "eclip_model_encodeK562_mid1_seq.h5": "4a2404c3f7aa50dd8bc321eb5df22c2f546da251",
    "eclip_model_encodeK562_mid2_seq.h5": "27e2561e9396260e8bf93e0ae59d367bf41aacc8",
    "parclip_model_high_seq.h5": "512c1e3d1907cfba94c1e2f0d4214f3ab128c84e",
    "parclip_model_low_seq.h5": "0c69ca9cb2bcd10560b7f662a42a9be77a46f412",
    "parclip_model_med_seq.h5": "5918aa5f4b353611df8bfd797596afb8b89c9490",
}


class Download(NamedTuple):
    """One file to download, how to check it, and what to do with it then."""

    url: str
    # `google` is the MD5 in Google Cloud Storage's response, and `git` is a blob's ID.
    method: Literal["md5", "git", "sum", "google"]
    checksum: str = ""  # or the address of a list of them
    then: Literal["keep", "gunzip", "untar", "index"] = "keep"


class Resource(NamedTuple):
    """The downloads of one resource, and the config key that they are for.

    Unless it `is_open`, it is fetched only when the user names it.
    """

    size: str
    licence: str
    key: str  # in the config
    value: str  # for that key, from the resource's folder
    downloads: list[Download]
    is_open: bool = True


class Elsewhere(NamedTuple):
    """A resource that users must get themselves, and where from."""

    where: str
    licence: str


ELSEWHERE = {
    "spliceai": Elsewhere(
        "https://basespace.illumina.com/s/otSPW8hnhaZR, with a free account", "non-commercial"
    ),
    "spliceai_network": Elsewhere("pip install --no-deps spliceai", "CC BY-NC 4.0"),
    "primateai": Elsewhere(
        "https://basespace.illumina.com/s/yYGFdGih1rXL, with a free account", "non-commercial"
    ),
    "absplice": Elsewhere(
        "the Zenodo records that https://github.com/gagneurlab/absplice links to", "CC BY-NC 4.0"
    ),
}


def resources(build: str) -> dict[str, Resource]:
    """Return the resources that rvflow can download for a genome build, by name."""
    is_38 = build == "GRCh38"
    gencode = GENCODE if is_38 else f"{GENCODE}/GRCh37_mapping"
    fasta, genes = (
        f"{build}.primary_assembly.genome.fa",
        f"gencode.v47{'' if is_38 else 'lift37'}.annotation.gtf.gz",
    )
    missense = f"AlphaMissense_{'hg38' if is_38 else 'hg19'}.tsv.gz"
    cadd = ["whole_genome_SNVs", "gnomad.genomes.r3.0.indel" if is_38 else "InDels"]
    gnomad = (
        "4.1/vcf/exomes/gnomad.exomes.v4.1.sites.chr"
        if is_38
        else "2.1.1/vcf/exomes/gnomad.exomes.r2.1.1.sites."
    )
    cadd_urls = _with_indexes([f"{CADD}/{build}/{name}.tsv.gz" for name in cadd])
    gnomad_urls = _with_indexes(
        [
            f"{GOOGLE}/gcp-public-data--gnomad/release/{gnomad}{contig}.vcf.bgz"
            for contig in [*range(1, 23), "X", "Y"]
        ]
    )
    genome = Download(f"{gencode}/{fasta}.gz", "md5", f"{gencode}/MD5SUMS", "gunzip")
    model = Download(f"{gencode}/{genes}", "md5", f"{gencode}/MD5SUMS")
    cache = Download(
        f"{ENSEMBL}/homo_sapiens_vep_{VEP_RELEASE}_{build}.tar.gz",
        "sum",
        f"{ENSEMBL}/CHECKSUMS",
        "untar",
    )
    alphamissense = Download(f"{GOOGLE}/dm_alphamissense/{missense}", "google", then="index")
    deepsea = Download(
        "https://zenodo.org/records/1466993/files/deepsea_predict.pth",
        "md5",
        "89e640bf6bdbe1ff165f484d9796efc7",
    )
    cache_folder = f"cache/homo_sapiens/{VEP_RELEASE}_{build}"
    return {
        "genome": Resource("1 GB", "open", "reference.fasta", fasta, [genome]),
        "genes": Resource("0.1 GB", "open", "reference.genes", genes, [model]),
        "vep": Resource("25 GB", "open", "annotations.vep.cache", cache_folder, [cache]),
        "condel": Resource(
            "1 MB", "Apache-2.0", "annotations.vep.condel", "", _blobs(CONDEL, CONDEL_BLOBS)
        ),
        "alphamissense": Resource(
            "1 GB", "CC BY 4.0", "annotations.alphamissense", missense, [alphamissense]
        ),
        "gnomad": Resource(
            "200 GB" if is_38 else "60 GB",
            "CC0",
            "annotations.gnomad",
            "*.vcf.bgz",
            [Download(url, "google") for url in gnomad_urls],
        ),
        "deepripe": Resource(
            "0.1 GB",
            "Apache-2.0 repository",
            "annotations.deepripe",
            "",
            _blobs(DEEPRIPE, DEEPRIPE_BLOBS),
        ),
        "deepsea": Resource(
            "0.2 GB", "CC BY 3.0", "annotations.deepsea", "deepsea_predict.pth", [deepsea]
        ),
        "cadd": Resource(
            "80 GB",
            "non-commercial",
            "annotations.cadd",
            "*.tsv.gz",
            [Download(url, "md5", f"{url}.md5") for url in cadd_urls],
            is_open=False,
        ),
    }


def _with_indexes(urls: list[str]) -> list[str]:
    return [url + suffix for url in urls for suffix in ("", ".tbi")]


def _blobs(folder: str, blobs: dict[str, str]) -> list[Download]:
    return [Download(f"{folder}/{name}", "git", blob) for name, blob in blobs.items()]
