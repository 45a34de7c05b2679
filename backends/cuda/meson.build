cuda_option = get_option('cuda')
has_cuda = add_languages('cuda', native: false, required: cuda_option)
if has_cuda
  toolkit_dep = dependency(
    'cuda',
    version: '>=13',
    modules: ['cudart', 'cublasLt', 'nvrtc'],
    static: false,
    required: cuda_option,
    include_type: 'system',
  )
  has_cuda = toolkit_dep.found()
endif

cudnn_option = get_option('cudnn').require(has_cuda)
has_cudnn = cudnn_option.allowed()
if has_cudnn
  # The module opens cuDNN as it runs, so only the headers are needed.
  cudnn_fits = cpp.compiles(
    '#include <cudnn.h>\nstatic_assert(CUDNN_MAJOR == 9);',
    name: 'cuDNN 9',
    dependencies: toolkit_dep,
  )
  has_cudnn = cudnn_option.require(cudnn_fits, error_message: 'it takes cuDNN 9').allowed()
endif

cuda_headers = declare_dependency(include_directories: 'include')
install_subdir('include/tenon', install_dir: get_option('includedir'))
if not has_cuda
  subdir_done()
endif

# NVIDIA's libraries are the system's, or have been unpacked into the toolkit.
toolkit_libraries = run_command('sh', '-c', 'printf %s "${CUDA_PATH:-/usr/local/cuda}/lib64"', check: true).stdout()
cudnn_dep = cpp.find_library('cudnn', dirs: toolkit_libraries, required: false) # For the programs that call it themselves.

archs = get_option('gpu_archs')
if archs == ['all']
  archs = ['75', '80', '89', '90', '100', '120']
elif archs == ['native']
  archs = run_command(files('native_archs'), find_program('nvcc'), check: true).stdout().split()
  archs = archs.length() > 0 ? archs : ['90']
endif

# Warning 445 objects to a lambda whose template parameters have to be given.
nvcc_args = ['--expt-relaxed-constexpr', '--compress-mode=size', '--diag-suppress=445']
tensor_core_args = nvcc_args
foreach arch : archs
  # As in 75:90, one generation's code may be assembled for another, as the driver would do from its PTX.
  source = arch.split(':')[0]
  target = arch.split(':')[-1]
  nvcc_args += f'-gencode=arch=compute_@source@,code=sm_@target@'
  # Hopper's `wgmma` needs a target of its own, which runs on the same GPUs but takes another pass of the compiler.
  tensor_core_args += source == '90' ? '-gencode=arch=compute_90a,code=sm_90a' : nvcc_args[-1]
endforeach
ptx = '-gencode=arch=compute_@0@,code=compute_@0@'.format(source)

# Fused kernels are compiled at run time, from copies of these headers inside the module.
embedded = [
  ['standard.cuh', files('fusion/nvrtc/standard.cuh')],
  ['fusion/nvrtc/fused.cuh', files('fusion/nvrtc/fused.cuh')],
  ['tenon/kernels/elementwise/slot.hpp', files('fusion/nvrtc/slot.cuh')],
]
foreach folder, names : {
  '.': [
    'fusion/fused_arguments.hpp',
    'primitives/divisor.hpp',
    'primitives/grid_dependency.cuh',
    'primitives/packet.cuh',
    'primitives/packet_bytes.hpp',
  ],
  '../../registry/include': ['tenon/export.hpp'],
  '../../core/include': ['tenon/cast.hpp', 'tenon/elements.hpp'],
  '../../ops/include': [
    'tenon/kernels/elementwise.hpp',
    'tenon/kernels/elementwise/activation.hpp',
    'tenon/kernels/elementwise/arithmetic.hpp',
    'tenon/kernels/elementwise/functions.hpp',
    'tenon/kernels/elementwise/logic.hpp',
    'tenon/kernels/elementwise/trigonometry.hpp',
    'tenon/kernels/exact/elementwise.hpp',
    'tenon/kernels/exact/functions.hpp',
  ],
}
  foreach name : names
    embedded += [name, files(folder / name)]
  endforeach
endforeach
nvrtc_headers = custom_target(output: 'nvrtc_headers.inc', command: [find_program('fusion/nvrtc/embed'), embedded], capture: true)
generated += nvrtc_headers

cuda_part = {
  'dependencies': [tenon_dep, cuda_headers, fmt_dep, toolkit_dep, dependency('dl')],
  'gnu_symbol_visibility': 'hidden',
}
cudnn_sources = ['vendor/cudnn.cpp', 'vendor/cudnn_conv.cpp', 'vendor/cudnn_graph.cpp', 'vendor/cudnn_library.cpp', 'vendor/cudnn_rnn.cpp']
cuda_host = static_library(
  'cuda-host',
  'backend.cpp',
  'runtime/capture.cpp',
  'runtime/dependent_launch.cpp',
  'vendor/cublas.cpp',
  'vendor/cublas_errata.cpp',
  'runtime/exchange.cpp',
  'fusion/fused.cpp',
  'runtime/interop.cpp',
  'copy_cast/lanes.cpp',
  'fusion/nvrtc.cpp',
  nvrtc_headers,
  'runtime/queue.cpp',
  'primitives/tensor_map.cpp',
  'kernels/conv.cpp',
  'kernels/rnn.cpp',
  'runtime/runtime.cpp',
  'copy_cast/staging.cpp',
  'copy_cast/tensor.cpp',
  has_cudnn ? cudnn_sources : 'vendor/cudnn_off.cpp',
  pic: true,
  kwargs: cuda_part,
)
cuda_tensor_cores = static_library(
  'cuda-tensor-cores',
  'kernels/attention_pipeline.cu',
  'kernels/attention_prompt.cu',
  'kernels/matmul_pipeline.cu',
  'kernels/matmul_tiles.cu',
  'primitives/pipeline.cu',
  cuda_args: [tensor_core_args, ptx],
  override_options: ['cuda_std=c++20', 'unity=off'],
  pic: true,
  kwargs: cuda_part,
)
cuda_exact = static_library(
  'cuda-exact',
  'kernels/exact_elementwise.cu',
  'kernels/exact_matmul.cu',
  'kernels/exact_rnn.cu',
  cuda_args: [nvcc_args, ptx, '--fmad=false'],
  override_options: ['cuda_std=c++20', 'unity=off'],
  pic: true,
  kwargs: cuda_part,
)
cuda_module = shared_module(
  'tenon-backend-cuda',
  # The slowest to compile come first. As one file, a change to any kernel would take minutes.
  'kernels/elementwise.cu',
  'copy_cast/copy_cast.cu',
  'kernels/reduce.cu',
  'kernels/matmul_quantized.cu',
  'kernels/conv_depthwise.cu',
  'kernels/attention.cu',
  'kernels/attention_cache.cu',
  'kernels/attention_token.cu',
  'kernels/matmul_few_rows.cu',
  'kernels/channel_norm.cu',
  'kernels/reduce_cumsum.cu',
  'runtime/device_code.cu',
  'kernels/dequantize.cu',
  'kernels/grid_sample.cu',
  'kernels/index.cu',
  'kernels/integer_conv.cu',
  'kernels/look_up.cu',
  'kernels/matmul.cu',
  'kernels/matmul_shallow.cu',
  'kernels/matmul_small.cu',
  'kernels/normalize.cu',
  'primitives/pairs.cu',
  'copy_cast/permute.cu',
  'kernels/random.cu',
  'kernels/resample.cu',
  'kernels/rnn_cluster.cu',
  'kernels/rnn_team.cu',
  'kernels/search.cu',
  'kernels/sort.cu',
  link_whole: [cuda_host, cuda_tensor_cores, cuda_exact],
  cuda_args: [nvcc_args, ptx],
  override_options: ['cuda_std=c++20', 'unity=off'],
  kwargs: cuda_part,
  link_language: 'cpp',
  install: true,
  install_dir: get_option('libdir') / 'tenon-backends',
  install_rpath: '$ORIGIN/..',
)
modules += {'cuda': cuda_module}
