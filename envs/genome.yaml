channels: [conda-forge]
dependencies:
  - python=3.13
  - numpy=2.5
  - threadpoolctl=3.7
  - scipy=1.18
  - pandas=3.0
  - pyarrow=25
  - h5py=3.16
  - pip
  - pip:
      - pysam==0.24.1
      - isal==1.9.1
      - cyvcf2==0.35.1
      - bgen==1.10.3
      - pgenlib==0.95.1
      - pysnptools==1.0.0
