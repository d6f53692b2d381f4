channels: [conda-forge]
dependencies:
  - python=3.14
  - pip
  - pip:
      - h5py==3.16.0
      - isal==1.9.1
      - numba==0.68.1
      - numpy==2.5.5
      - pandas==3.1.2
      - pyarrow==27.0.0
      - python-calamine==0.12.0
      - pytorch-lightning==2.6.6
      - pyyaml==6.0.5
      - scipy==1.18.1
      - torch==2.16.0
