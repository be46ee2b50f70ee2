# conda env create -f environment.yml   (from this folder)
name: dihmm
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - .[ibl,nwb,s3,slurm]
