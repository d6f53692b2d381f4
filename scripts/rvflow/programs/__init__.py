"""How rvflow calls outside programs: bcftools, PLINK, and any that needs its own environment.

bcftools comes with pysam and runs inside a job. Every other program runs in a separate rule, whose
environment holds only that program.
"""
