# DeepRVAT learns from all the traits of a set, so more traits make a better model.
traits: [ldl, hdl]
covariates: [age, sex, PC1, PC2]
methods: [deeprvat, burden_skat] # also: omnibus, staar, monti

# pretrained: FOLDER # score with this model, and skip training

# whole_genome: {plink: array.bed} # keep relatives, and allow for them with common SNPs

# categorical: [centre] # covariates whose numbers name groups

# prediction: {test_share: 0.4} # hold people out of the whole set, and predict their traits
# context: {gene_lists: {OMIM: genemap2.txt}} # also: studies, gwas_catalog, compare_with

# The defaults are those of Clarke et al., for 100,000 people or more. A small cohort needs wider ones.
# variants: {max_maf: 0.01}
# burden_skat: {min_eaf: 5}

# deeprvat:
#   annotations: [MAF_MB, is_plof, Consequence_missense_variant, CADD_raw] # by default, all
