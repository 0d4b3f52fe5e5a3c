# What the jobs run in under `--sdm conda`. They take survcore itself from where the workflow is.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - h5py
  - jinja2
  - matplotlib-base
  - numba>=0.65,<0.69
  - numpy
  - packaging
  - pandas
  - psutil
  - pyarrow
  - pydantic
  - python-calamine
  - pyyaml
  - scipy
  - threadpoolctl
  - xlsxwriter
  - pip
  - pip:
      - bgen>=1.11,<2
      - cyvcf2
      - itables>=2.9,<3
      - pgenlib
      - pyreadstat
      - rdata
