"""The whole-genome model: stacked block ridge regressions on common SNPs (Mbatchou et al. 2021)."""
