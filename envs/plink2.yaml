channels: [conda-forge, bioconda]
dependencies:
  - plink2=2.00a5.12
