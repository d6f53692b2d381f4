# The set-up of Monti et al. 2022 (doi 10.1038/s41467-022-32864-2), for UK Biobank exomes.
# Rename the columns to those of your own extract.

output: results

genotypes:
  plink: [exomes/*.bed]

reference:
  fasta: GRCh38.fa
  genes: Homo_sapiens.GRCh38.97.gtf.gz

withdrawn: withdrawn.csv

qc:
  preset: monti

kinship:
  table: ukb_rel.dat

ancestry:
  # The 1000 Genomes samples, with their PCs and labels. The cohort's PCs, in the phenotype
  # tables, must be projections onto the same axes.
  reference: 1000_genomes_pcs.tsv
  label: super_population

annotations:
  # The paper takes allele frequencies from the cohort alone, so gnomAD's are turned off.
  vep: {cache: resources/vep/cache/homo_sapiens/115_GRCh38, gnomad_field: null}
  spliceai: spliceai_scores.masked.snv.hg38.vcf.gz
  deepripe: resources/deepripe

phenotypes:
  tables: [phenotypes.tsv, projected_pcs.tsv]
  derived:
    testosterone_by_sex: {rank_normalize: testosterone, within: sex}

phenotype_sets:
  # This set analyses all ancestries, so variants whose frequency differs between them are left out.
  all_ancestries: &biomarkers
    traits: [ldl, hdl, triglycerides, urate, testosterone_by_sex]
    # The ancestry probabilities sum to 1, so that of EUR is not a covariate.
    # Add as many PCs as you need.
    covariates: [sex, bmi, age, smoking, PC1, PC2, PC3, PC4,
                 ancestry_AFR, ancestry_AMR, ancestry_EAS, ancestry_SAS]
    categorical: [smoking]
    pruning: {against: EUR}
    variants: {min_cadd: null}
    methods: [monti]
    correction: all_tests
    conditional:
      summary_statistics: {ldl: gwas/ldl.tsv.gz, hdl: gwas/hdl.tsv.gz}
      bgen: [imputed/*.bgen]
      select: {choose: best, min_maf: 0}

  # This set repeats the same analysis in Europeans alone.
  european:
    <<: *biomarkers
    people: {ancestry: EUR, min_probability: 0.995}
