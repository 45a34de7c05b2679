"""Real models, run in Tenon and in ONNX Runtime. docs/models.md describes them, and `./dev models` runs them."""
