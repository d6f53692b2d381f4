"""The HTML report of a phenotype set."""
