channels: [conda-forge, bioconda]
dependencies:
  - python=3.13
  - numpy=2.5
  - threadpoolctl=3.7
  - scipy=1.18
  - pandas=3.0
  - pyarrow=25
  - h5py=3.16
  - numba=0.68
  - plink=1.90b7.7
  - pip
  - pip:
      - pysam==0.24.1
      - bgen==1.10.3
      - pgenlib==0.95.1
      - bed-reader==1.3.0
      - isal==1.9.1
