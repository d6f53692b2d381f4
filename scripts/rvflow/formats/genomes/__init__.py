"""Reference genomes, gene models, and the names and sites that refer to them."""
