"""Which variants form the unit of a test: genes, allele frequencies and masks."""
