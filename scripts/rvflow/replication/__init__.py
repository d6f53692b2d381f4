"""Hits beside other studies, the GWAS Catalog, gene lists and other phenotype sets."""
