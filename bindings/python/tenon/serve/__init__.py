"""`python -m tenon.serve MODEL.onnx` puts a model behind Triton Inference Server. docs/deployment.md has the rest."""
