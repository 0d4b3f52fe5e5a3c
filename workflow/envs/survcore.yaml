# For a cluster without a recent Python. From a clone, with the environment on a file system that the nodes share:
#   conda env create --file workflow/envs/survcore.yaml
name: survcore
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - pip
  - pip:
      - --constraint ../../requirements.txt
      - ../..[formats,slurm]
