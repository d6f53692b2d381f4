channels: [conda-forge, bioconda]
dependencies:
  - plink=1.90b7.7
