"""Phenotype prediction from polygenic scores and the rare variants of discovered genes."""
