# conda env create -f environment.yml
name: dihmm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - ipykernel
  - pip
  # The libraries and their versions are listed once, in pyproject.toml.
  - pip:
      - .[ibl,nwb,s3,slurm]
