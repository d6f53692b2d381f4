"""Readers of the files that several stages use: call files, genomes and tables.

The modules at this level hold the names of the annotation columns, the formulas over them, the
dosages of common variants, and upstream DeepRVAT's data folder.
"""
