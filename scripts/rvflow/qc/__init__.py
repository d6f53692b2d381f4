"""From variant calls to the genotype store."""
