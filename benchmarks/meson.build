benchmark_programs = []
if has_examples
  bench = executable('bench', 'main.cpp', 'workloads.cpp', odometry_sources, dependencies: [vad_dep, json_dep, fmt_dep])
  decode = executable('decode', 'decode.cpp', dependencies: [decoder_dep, cli_dep, fmt_dep], override_options: 'optimization=0')
  benchmark_programs += [bench, decode]
  if has_cuda
    benchmark_programs += executable(
      'empty-launch',
      'empty_launch.cu',
      cuda_args: nvcc_args,
      override_options: ['cuda_std=c++20', 'unity=off'],
      dependencies: toolkit_dep,
      link_language: 'cpp',
    )
  endif
  if has_cudnn and cudnn_dep.found()
    benchmark_programs += executable('cudnn-lstm', 'cudnn_lstm.cpp', dependencies: [toolkit_dep, cudnn_dep])
  endif
  alias_target('benchmark-programs', benchmark_programs, example_programs, python_package)
endif
