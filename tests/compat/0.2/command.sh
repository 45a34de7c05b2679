#!/usr/bin/env bash
# The flags and settings of `tenon` that are new, or that no earlier script passes.
set -euxo pipefail

says() { [[ $(tenon "${@:2}") == *"$1"* ]]; }
status() { tenon "$@" >/dev/null && echo 0 || echo $?; }

for flag in -h --help; do
  says conform "$flag"
  for subcommand in backends conform convert run show; do says --help "$subcommand" "$flag"; done
done

# A flag that is accepted gets as far as the missing backend, without the time that the suite takes.
[[ $(status conform no_such_backend --no-such-flag) == 2 ]]
[[ $(status conform no_such_backend --large) == 1 ]]
[[ $(status conform no_such_backend --strict) == 1 ]]
[[ $(status conform no_such_backend --exact) == 1 ]]

stored=${BASH_SOURCE[0]%/*}/../0.1/stored
TENON_CHECK=strict tenon run "$stored/affine.onnx" --backend cpu --input x="$stored/x.npy" --output y.npz
says "[2, 2]" show y.npz

says "[2, 2]" run "$stored/affine.onnx" --shape x=2,3 --precision float16
says "[2, 2]" run "$stored/affine.onnx" --shape x=2,3 --weight-bits 4 --int8-activations
says "[2, 2]" run "$stored/affine.onnx" --shape x=2,3 --backend cpu --exact
says Q8_0 show weights.gguf
says "[5, 2]" run "$stored/affine.onnx" --random --shape batch=5
says MatMul run "$stored/affine.onnx" --inputs x.npz --profile
[[ $(status run "$stored/affine.onnx" --inputs x.npz --compare reference) == 0 ]]
[[ $(status show --check "$stored/affine.onnx") == 0 ]]
