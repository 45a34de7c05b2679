cpu_sources = ['backend.cpp']
vector_sources = []
cpu_deps = [ops_headers, fmt_dep]
cpu_args = []
if highway_dep.found()
  cpu_sources += [
    'copy_cast/copy_cast.cpp',
    'copy_cast/strided_copy.cpp',
    'fusion/fused.cpp',
    'fusion/pointwise_depthwise.cpp',
    'fusion/projections.cpp',
    'kernels/attention.cpp',
    'kernels/conv.cpp',
    'kernels/conv_operands.cpp',
    'kernels/conv_transpose.cpp',
    'kernels/conv_winograd.cpp',
    'kernels/grid_sample.cpp',
    'kernels/index.cpp',
    'kernels/integer_conv.cpp',
    'kernels/linear.cpp',
    'kernels/quantized_linear.cpp',
    'kernels/resize_nearest.cpp',
    'kernels/rotary_embedding.cpp',
    'kernels/scatter.cpp',
    'kernels/sort.cpp',
    'primitives/amx.cpp',
    'primitives/epilogue.cpp',
    'primitives/gemm.cpp',
    'primitives/gemm_amx.cpp',
    'primitives/gemm_blocks.cpp',
    'primitives/index_walk.cpp',
    'primitives/integer_amx.cpp',
    'primitives/map.cpp',
    'primitives/tiles.cpp',
    'primitives/window_codes.cpp',
    'primitives/window_rows.cpp',
    'targets.cpp',
  ]
  # The slowest to compile come first.
  vector_sources += [
    'kernels/elementwise.cpp',
    'primitives/quantized_tile.cpp',
    'copy_cast/convert.cpp',
    'kernels/reduce.cpp',
    'kernels/normalize.cpp',
    'kernels/pool.cpp',
    'kernels/softmax_columns.cpp',
    'kernels/channel_norm.cpp',
    'kernels/resample.cpp',
    'kernels/matmul.cpp',
    'kernels/rnn.cpp',
    'primitives/gemm_tile.cpp',
    'kernels/matmul_few_rows.cpp',
    'kernels/conv_depthwise.cpp',
    'kernels/conv_winograd_2d.cpp',
    'kernels/conv_winograd_1d.cpp',
    'kernels/conv_narrow_groups.cpp',
    'primitives/copy_tile.cpp',
    'kernels/resize.cpp',
    'kernels/random.cpp',
    'kernels/cumsum.cpp',
    'kernels/attention_weights.cpp',
    'primitives/integer_tile.cpp',
    'kernels/look_up.cpp',
    'kernels/nms.cpp',
    'kernels/requantize.cpp',
    'primitives/line_gather.cpp',
  ]
  cpu_deps += highway_dep
  # Vector code is compiled for AVX-512, AVX2 and the baseline.
  cpu_args += '-DHWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|(HWY_AVX3-1))'
  if host_machine.cpu_family() == 'aarch64'
    # Every such CPU has NEON. The kernels keep vectors in arrays, which SVE's cannot be.
    cpu_args = ['-DHWY_DISABLED_TARGETS=HWY_ALL_SVE', '-DHWY_COMPILE_ONLY_STATIC']
  endif
else
  cpu_sources += 'untuned.cpp'
endif

cpu_part = part + {'cpp_args': cpu_args, 'dependencies': cpu_deps}
contracted_part = cpu_part + {'cpp_args': [cpu_args, '-ffp-contract=fast']}
library_parts += static_library('cpu', cpu_sources, kwargs: cpu_part)
if highway_dep.found()
  # Each of these includes itself once for each instruction set, so they cannot be compiled as one.
  library_parts += static_library('cpu-vector', vector_sources, override_options: 'unity=off', kwargs: contracted_part)
  library_parts += static_library('cpu-exact', 'kernels/exact.cpp', override_options: 'unity=off', kwargs: cpu_part)
endif
