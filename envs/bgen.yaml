channels: [conda-forge]
dependencies:
  - python=3.14
  - pip
  - pip:
      - bgen==1.11.0
      - h5py==3.16.0
      - isal==1.9.1
      - numpy==2.5.5
      - pandas==3.1.2
      - pyarrow==27.0.0
      - python-calamine==0.12.0
      - scipy==1.18.1
