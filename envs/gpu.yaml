# For the workflow's jobs under --sdm conda. They run varclass from the checkout.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch-gpu>=2.4
  - pip
  - pip:
      - biopython==1.88
      - isal==1.9.1
      - Jinja2==3.1.6
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.4.6
      - openpyxl==3.1.5
      - pandas==3.1.2
      - platformdirs==4.16.0
      - pyarrow==27.0.0
      - pysam==0.24.1
      - rich==15.0.0
      - safetensors==0.8.0
      - scikit-bio==0.7.4
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - threadpoolctl==3.8.0
      - typer==0.29.5
      - xopen[zstd]==2.1.0
