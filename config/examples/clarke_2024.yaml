# The set-up of Clarke et al. 2024 (doi 10.1038/s41588-024-01919-z), for UK Biobank exomes.
# Rename the columns to those of your own extract. The comments give UK Biobank's field numbers.

output: results

genotypes:
  vcf: [pvcf/*.vcf.gz]

reference:
  fasta: GRCh38.fa
  genes: gencode.v38.annotation.gtf.gz

withdrawn: withdrawn.csv

qc:
  preset: clarke

kinship:
  table: ukb_rel.dat # by default, pairs up to the third degree count as related

annotations:
  exon_sources: [HAVANA] # use only the exons of GENCODE's curated transcripts
  vep: {cache: resources/vep/cache/homo_sapiens/115_GRCh38, condel: resources/condel}
  cadd: resources/cadd/*.tsv.gz
  alphamissense: resources/alphamissense/AlphaMissense_hg38.tsv.gz
  primateai: PrimateAI_scores_v0.2_hg38.tsv.gz
  absplice: AbSplice_DNA_hg38_snvs
  gnomad: {files: resources/gnomad/*.vcf.bgz, field: AF_nfe}
  spliceai: spliceai_scores.raw.*.hg38.vcf.gz
  deepripe: resources/deepripe
  deepsea: resources/deepsea/deepsea_predict.pth

phenotypes:
  tables: [phenotypes.tsv]
  derived:
    age2: {square: age}
    age_sex: {product: [age, sex]}
    whr: {ratio: [waist, hip]} # fields 48 and 49
    whr_adjusted: {residual: whr, adjust_for: [bmi]} # field 21001
    # Statins lower cholesterol, so the values of people who take them are scaled up.
    cholesterol_adjusted:
      divide: cholesterol # field 30690
      by: 0.8
      where: &statins
        columns: ["20003-0.*"]
        codes_file: statin_codes.txt # one treatment code on each line
    ldl_adjusted: {divide: ldl, by: 0.7, where: *statins} # field 30780
    # An example of a binary trait. The paper takes its definitions from an earlier study.
    type_2_diabetes:
      cases: {columns: ["41270-0.*"], codes: [E11*]}
      exclude_controls: {columns: ["41270-0.*"], codes: [E10*, E13*, E14*]}

phenotype_sets:
  # This set trains DeepRVAT, and runs the methods that the paper compares it with.
  unrelated_european:
    traits: [cholesterol_adjusted, ldl_adjusted, hdl, triglycerides, whr_adjusted, type_2_diabetes]
    covariates: [sex, age, age2, age_sex, PC1, PC2, PC3, PC4, PC5, PC6, PC7, PC8, PC9, PC10,
                 PC11, PC12, PC13, PC14, PC15, PC16, PC17, PC18, PC19, PC20]
    people:
      keep: [european.txt] # field 22006
    methods: [deeprvat, burden_skat, staar, monti]
    staar: {min_eaf: 50}
    monti: {rlrt: false, threshold: 0.01, min_eaf: 50}
    correction: all_genes
    conditional:
      summary_statistics: {ldl_adjusted: pan_ukb/ldl.tsv.gz}
      bgen: [imputed/*.bgen]
      select: {p_column: neglog10_pval_EUR}
    deeprvat:
      recipe: paper

  # This set uses that model on everyone, relatives and all ancestries included, as the paper does
  # for its discoveries.
  everyone:
    traits: [cholesterol_adjusted, ldl_adjusted, hdl, triglycerides, whr_adjusted, type_2_diabetes]
    covariates: [sex, age, age2, age_sex, PC1, PC2, PC3, PC4, PC5, PC6, PC7, PC8, PC9, PC10,
                 PC11, PC12, PC13, PC14, PC15, PC16, PC17, PC18, PC19, PC20]
    pretrained: results/unrelated_european/model
    methods: [regenie_deeprvat] # with deeprvat in its place, rvflow runs step 2 itself
    whole_genome:
      plink: [array/*.bed] # the paper takes as many SNPs, but from the imputed data
      program: regenie
      select: {max_missing: 0.01}
