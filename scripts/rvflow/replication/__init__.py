"""Comparing a set's hits with other studies, the GWAS Catalog, gene lists and other sets."""
