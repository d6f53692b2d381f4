channels: [conda-forge, bioconda]
dependencies:
  - regenie=4.1
