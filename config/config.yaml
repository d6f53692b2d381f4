# yaml-language-server: $schema=config.schema.json
# Relative paths start at this file. docs/config.md lists every key with its default.

output: results

genotypes:
  vcf: [calls/*.vcf.gz] # VCF or BCF, with DP and AD; each file is one job
  # plink: calls/*.bed  # or this, or pgen, or bgen
  # deeprvat: FOLDER    # or upstream DeepRVAT's files, which bring genes and annotations

reference:
  fasta: GRCh38.fa # the genome that the variants were called against
  genes: gencode.gtf.gz # GTF or GFF3

# qc:
#   use_depths: false # for calls without DP and AD

# annotations: # docs/annotation.md has every source, and `rvflow fetch` downloads the open ones
#   cadd: resources/cadd/*.tsv.gz
#   gnomad: resources/gnomad/*.vcf.bgz
#   tables: [scores.tsv.gz] # chrom pos ref alt, then columns of your own scores

# kinship: {table: king.kin0} # related pairs, so that relatives are left out

phenotypes:
  tables: [traits.tsv, covariates.tsv] # joined on sample ID

# Each set is analysed on its own, and gets a folder of results.
phenotype_sets:
  lipids: phenotype_sets/lipids.yaml
