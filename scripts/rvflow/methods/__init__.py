"""The association methods, gene by gene."""
