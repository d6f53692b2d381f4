"""Runs of the program REGENIE (Mbatchou et al. 2021), and its results in rvflow's terms."""
