"""From users' tables to the traits and covariates of a phenotype set."""
