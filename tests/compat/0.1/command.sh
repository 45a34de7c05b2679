#!/usr/bin/env bash
# Every subcommand and flag of `tenon`. It runs in a copy of stored/.
set -euxo pipefail

says() { [[ $(tenon "${@:2}") == *"$1"* ]]; }

says "tenon " --version
says reference backends
says '"devices"' backends --json
says --large conform --help
says float32 show all.npz
says MatMul show affine.onnx
tenon convert all.npz a.safetensors.index.json --dtype float16 --floats-only --backend reference --shard-size 1KiB
says float16 show a.safetensors.index.json
tenon convert all.safetensors a.npz --compress
says latency run affine.onnx --backend cpu --input x=x.npy --output y.npz --repeat 2
says "[2, 2]" show y.npz

status() { tenon "$@" >/dev/null && echo 0 || echo $?; }
[[ $(status show absent.npy) == 1 && $(status conform) == 2 ]]
