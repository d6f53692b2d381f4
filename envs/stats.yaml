channels: [conda-forge]
dependencies:
  - python=3.14
  - pip
  - pip:
      - fastlmm==0.6.13
      - h5py==3.16.0
      - isal==1.9.1
      - joblib==1.6.0
      - numba==0.68.1
      - numpy==2.5.5
      - pandas==3.1.2
      - pyarrow==27.0.0
      - python-calamine==0.12.0
      - scipy==1.18.1
