"""The cases of row C3, and how each runtime runs one. `op_sweep.py` times them."""
