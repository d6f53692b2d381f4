"""Turning users' tables into the people, traits, covariates and null models of a phenotype set."""
