highway_dep = dependency('libhwy', version: '>=1.2', required: get_option('highway'), include_type: 'system')

onednn_option = get_option('onednn').require(highway_dep.found() and openmp_dep.found())
onednn_dep = cpp.find_library('dnnl', has_headers: 'oneapi/dnnl/dnnl.hpp', required: onednn_option)
onednn_fits = onednn_dep.found() and cpp.compiles(
  '''#include <oneapi/dnnl/dnnl.h>
     static_assert(DNNL_VERSION_MAJOR == 3 && DNNL_VERSION_MINOR >= 4 && DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP);''',
  name: 'oneDNN 3.4 or later, on OpenMP',
)
has_onednn = onednn_option.require(onednn_fits, error_message: 'it takes oneDNN 3.4 or later, on OpenMP').allowed()

cpu_sources = ['backend.cpp']
vector_sources = []
cpu_deps = [ops_headers, fmt_dep]
cpu_args = []
if highway_dep.found()
  cpu_sources += [
    'copy_cast/copy_cast.cpp',
    'fusion/fused.cpp',
    'kernels/channel_norm.cpp',
    'kernels/grid_sample.cpp',
    'kernels/index.cpp',
    'kernels/matmul_float32.cpp',
    'kernels/packed.cpp',
    'kernels/sort.cpp',
    'primitives/gemm.cpp',
    'primitives/map.cpp',
    'primitives/tiles.cpp',
    'targets.cpp',
  ]
  # The slowest to compile come first.
  vector_sources += [
    'kernels/elementwise.cpp',
    'copy_cast/convert.cpp',
    'kernels/reduce.cpp',
    'kernels/normalize.cpp',
    'kernels/resample.cpp',
    'kernels/matmul.cpp',
    'kernels/rnn.cpp',
    'primitives/gemm_tile.cpp',
    'kernels/matmul_few_rows.cpp',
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
if has_onednn
  cpu_sources += ['vendor/onednn.cpp', 'kernels/conv.cpp', 'vendor/onednn_matmul.cpp']
  vector_sources += 'kernels/conv_depthwise.cpp'
  cpu_deps += [onednn_dep, openmp_dep]
  cpu_args += '-DTENON_HAS_ONEDNN'
endif

cpu_part = part + {'cpp_args': cpu_args, 'dependencies': cpu_deps}
library_parts += static_library('cpu', cpu_sources, kwargs: cpu_part)
if highway_dep.found()
  # Each of these includes itself once for each instruction set, so they cannot be compiled as one.
  library_parts += static_library('cpu-vector', vector_sources, override_options: 'unity=off', kwargs: cpu_part)
endif
