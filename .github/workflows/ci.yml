name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  cpu:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The linter reads what has changed since the release.
      - uses: mamba-org/setup-micromamba@v2
      - run: ./dev test
      - run: ./dev lint
      - run: ./dev sanitize

  # Set the repository variable HAS_GPU_RUNNER to true once there is a runner with a GPU, nvcc 13 and cuDNN 9.
  # It runs only what has been merged, because the runner is not disposable.
  gpu:
    if: vars.HAS_GPU_RUNNER == 'true' && github.event_name == 'push'
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: ./dev test --gpu
