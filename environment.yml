# Everything that ./dev needs. CUDA and cuDNN come from the system; PyTorch is installed by `./dev bench`.
name: tenon
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - python=3.12
  - pip
  - gxx=14
  - sysroot_linux-64=2.28
  - meson>=1.3
  - ninja
  - pkg-config
  - ccache
  - patchelf
  # Library
  - fmt
  - libhwy>=1.2
  - nlohmann_json
  - miniz>=3
  - zlib
  - dlpack>=1.1
  - cccl # For its licence text alone. The headers are the CUDA toolkit's.
  # The vulkan backend
  - libvulkan-headers
  - libvulkan-loader
  - vulkan-memory-allocator
  - spirv-headers
  - glslang
  # Python package
  - nanobind=2.12 # The committed stub is as this version writes it.
  - meson-python
  - wheel
  # The command and the examples
  - cli11
  - libsndfile
  - soxr
  - pcre2>=10.40
  - libutf8proc
  # Tests
  - catch2>=3.4
  - rapidcheck
  - cmake
  - numpy>=2
  - pytest
  - hypothesis
  - safetensors
  - ml_dtypes
  - onnx=1.21 # For its node tests.
  - onnxruntime=*=*cpu
  - huggingface_hub
  - tokenizers
  - gguf
  - pytest-xdist
  - mesa-lavapipe # A Vulkan device in software.
  - vulkan-validation-layers
  # Lint
  - clang-tools=22
  - clang-22 # For its built-in headers, which clang-tidy needs.
  - ruff
  - mypy
  - actionlint
