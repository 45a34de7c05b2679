# `./dev fuzz` builds these with clang. Any other build has them for the linter alone.
fuzzers = []
foreach name, format : {'npy': 'Npy', 'npz': 'Npz', 'safetensors': 'Safetensors', 'gguf': 'Gguf', 'onnx': '', 'device': ''}
  fuzzers += executable(
    'fuzz-' + name,
    format == '' ? name + '.cpp' : 'tensor_file.cpp',
    cpp_args: '-DTENON_FORMAT=' + format,
    link_args: '-fsanitize=fuzzer',
    dependencies: [tenon_dep, onnx_dep],
    build_by_default: false,
  )
endforeach
alias_target('fuzzers', fuzzers)
