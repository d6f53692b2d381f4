# Traits and covariates are columns of the phenotype tables.
# DeepRVAT learns from all the traits of a set, so more traits make a better model.
traits: [ldl, hdl]
covariates: [age, sex, PC1, PC2]
methods: [deeprvat, burden_skat] # you can add omnibus, staar and monti

# List the covariates whose numbers name groups, so that each group gets its own effect.
# categorical: [centre]

# The default thresholds are those of Clarke et al., and suit 100,000 people or more.
# A smaller cohort needs wider ones, such as these.
# variants: {max_maf: 0.01} # test the variants below this minor allele frequency
# burden_skat: {min_eaf: 5} # skips masks with few alleles; use 0 with a few hundred cases

# To skip training, give the folder of a trained model, such as another set's `model`.
# pretrained: FOLDER

# To keep relatives, give common SNPs. A whole-genome model then allows for the relatedness.
# whole_genome: {plink: array.bed}

# To predict the traits, hold out a fraction of the people. They take no part in the set's tests.
# prediction: {test_share: 0.4}

# To compare the hits with what is known, give gene_lists, studies, gwas_catalog or compare_with.
# context: {gene_lists: {OMIM: genemap2.txt}}

# By default DeepRVAT learns from every score and consequence. To use fewer, list them.
# deeprvat:
#   annotations: [MAF_MB, is_plof, Consequence_missense_variant, CADD_raw]
