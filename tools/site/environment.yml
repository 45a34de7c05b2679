# What `./dev docs` needs, apart from the main environment since CI does without it.
name: tenon-docs
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - sphinx
  - furo
  - myst-parser
  - doxygen=1.9.5 # Breathe cannot read what later ones write for unnamed enums.
  - breathe
  - sphinx-autoapi
  - astroid<4 # As sphinx-autoapi 3.5 needs.
