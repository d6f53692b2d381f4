# yaml-language-server: $schema=config.schema.json
# Relative paths start at the folder of this file. docs/config.md lists every key with its default.

output: results # the folder for all results

# Give exactly one kind of genotype file.
genotypes:
  vcf: [calls/*.vcf.gz] # VCF or BCF with the fields DP and AD; each file is one job
  # plink: calls/*.bed  # PLINK 1 files; the keys pgen and bgen work in the same way
  # deeprvat: FOLDER    # upstream DeepRVAT's files, which bring their own genes and annotations

reference:
  fasta: GRCh38.fa # the genome that the variants were called against
  genes: gencode.gtf.gz # the gene model of the same genome build, as GTF or GFF3

# If your VCF has no read depths (DP and AD), turn off the filters that need them.
# qc:
#   use_depths: false

# DeepRVAT needs scores such as CADD to tell harmful missense variants from others.
# docs/annotation.md describes every source, and `rvflow fetch` downloads the open ones.
# annotations:
#   cadd: resources/cadd/*.tsv.gz
#   gnomad: resources/gnomad/*.vcf.bgz
#   tables: [scores.tsv.gz] # the columns chrom, pos, ref and alt, and then your own scores

# People who withdrew their consent are removed from every output. List one ID on each line.
# withdrawn: withdrawn.txt

# If the cohort has relatives, list the related pairs. rvflow then analyses only unrelated people.
# kinship: {table: king.kin0}

phenotypes:
  tables: [traits.tsv, covariates.tsv] # each has a row per person; they are joined by sample ID

# A phenotype set is one analysis, with its traits, covariates and methods, and a folder of results.
phenotype_sets:
  lipids: phenotype_sets/lipids.yaml
