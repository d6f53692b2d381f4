channels: [conda-forge]
dependencies:
  - python=3.14
  - pip
  - pip:
      - bed-reader==1.3.0
      - bgen==1.11.0
      - h5py==3.16.0
      - isal==1.9.1
      - numba==0.68.1
      - numpy==2.5.5
      - pandas==3.1.2
      - pgenlib==0.95.1
      - pyarrow==27.0.0
      - pysam==0.24.1
      - python-calamine==0.12.0
      - scipy==1.18.1
