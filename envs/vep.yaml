channels: [conda-forge, bioconda]
dependencies:
  - ensembl-vep=115.2
