subdir('fuzz')

tests_option = get_option('tests').disable_auto_if(not (has_examples and has_cli))
rapidcheck_dep = cpp.find_library('rapidcheck', has_headers: 'rapidcheck.h', required: tests_option)
if not rapidcheck_dep.found()
  subdir_done()
endif
catch_dep = dependency('catch2', version: '>=3.4', required: tests_option, include_type: 'system')
if not catch_dep.found()
  subdir_done()
endif

# Tests spend their time in libtenon, so they are compiled for a quick build. Their main() picks the device.
quick = {'override_options': ['optimization=0', 'b_ndebug=false']}
support_dep = declare_dependency(include_directories: '.', dependencies: [tenon_dep, catch_dep, fmt_dep, json_dep, threads_dep])
support = static_library(
  'support',
  'support/cast_oracle.cpp',
  'support/main.cpp',
  'support/reporter.cpp',
  'support/tensors.cpp',
  dependencies: support_dep,
)
suite_dep = declare_dependency(dependencies: support_dep, link_with: support)

# `tenon conform` finds the suite in a folder beside libtenon, and the suite its data beside itself.
installed = {'install': true, 'install_dir': get_option('libdir') / 'tenon-conformance', 'install_tag': 'runtime'}
conformance = [fs.copyfile('expected.safetensors', kwargs: installed), fs.copyfile('layer_cases.safetensors', kwargs: installed)]
conformance += executable(
  'conformance',
  'conformance/arrange.cpp',
  'conformance/attention.cpp',
  'conformance/cast.cpp',
  'conformance/census.cpp',
  'conformance/channel_norm.cpp',
  'conformance/compile.cpp',
  'conformance/conv.cpp',
  'conformance/copy.cpp',
  'conformance/creation.cpp',
  'conformance/cumsum.cpp',
  'conformance/elementwise.cpp',
  'conformance/exact.cpp',
  'conformance/exit.cpp',
  'conformance/fork.cpp',
  'conformance/functions.cpp',
  'conformance/fusion.cpp',
  'conformance/grid_sample.cpp',
  'conformance/guards.cpp',
  'conformance/index.cpp',
  'conformance/integer_layers.cpp',
  'conformance/layer_sizes.cpp',
  'conformance/matmul.cpp',
  'conformance/memory.cpp',
  'conformance/normalize.cpp',
  'conformance/op_list.cpp',
  'conformance/properties.cpp',
  'conformance/quantize.cpp',
  'conformance/quantized_matrix.cpp',
  'conformance/random.cpp',
  'conformance/reduce.cpp',
  'conformance/resample.cpp',
  'conformance/resize.cpp',
  'conformance/rnn.cpp',
  'conformance/search.cpp',
  'conformance/sort.cpp',
  'conformance/strain.cpp',
  'conformance/streams.cpp',
  'conformance/transformer.cpp',
  'conformance/views.cpp',
  dependencies: [suite_dep, rapidcheck_dep],
  install_rpath: '$ORIGIN/..',
  kwargs: quick + installed,
)
alias_target('conformance-suite', conformance)
if has_onnx
  executable('run-model', 'programs/run_model.cpp', dependencies: onnx_dep, build_by_default: false, kwargs: quick)
  run_exactly = executable('run-exactly', 'programs/run_exactly.cpp', dependencies: onnx_dep, kwargs: quick)
endif
if not (has_examples and has_cli)
  subdir_done()
endif
alias_target('command', cli, conformance, links)

suites = [cli, conformance, links]
suites += shared_module('tenon-backend-mock', 'mock/backend.cpp', 'mock/kernels.cpp', dependencies: tenon_dep, gnu_symbol_visibility: 'hidden', kwargs: quick)
suites += shared_module('tenon-backend-faulty', 'faulty/kernels.cpp', 'faulty/module.cpp', dependencies: tenon_dep)
suites += executable(
  'unit',
  'unit/c_api.cpp',
  'unit/debug.cpp',
  'unit/disk_cache.cpp',
  'unit/dlpack.cpp',
  'unit/device.cpp',
  'unit/files.cpp',
  'unit/mock.cpp',
  'unit/onnx.cpp',
  'unit/packed.cpp',
  'unit/passes.cpp',
  'unit/print.cpp',
  'unit/promotion.cpp',
  dependencies: [suite_dep, cuda_headers, onnx_dep, dlpack_dep],
  kwargs: quick,
)
suites += executable('own-backend', 'programs/own_backend.cpp', dependencies: [tenon_dep, threads_dep], kwargs: quick)
suites += executable('failing-allocations', 'programs/failing_allocations.cpp', dependencies: [onnx_dep, json_dep], include_directories: '.', kwargs: quick)
alias_target('test-programs', suites)
suites += executable('models', 'models/vad.cpp', dependencies: [suite_dep, vad_dep], kwargs: quick)
suites += executable('op-table', 'programs/op_table.cpp', dependencies: [tenon_dep, fmt_dep], kwargs: quick)
alias_target('suites', suites, run_exactly, vulkan_link, example_programs, bench, decode, python_package)

# test_compat.py builds these against an installation. This copy is for the linter.
static_library(
  'compat',
  'compat/0.1/backend.cpp',
  'compat/0.1/ops.cpp',
  'compat/0.1/runtime.cpp',
  'compat/0.2/model.cpp',
  'compat/0.2/ops.cpp',
  'compat/0.2/quantized.cpp',
  'compat/0.2/runtime.cpp',
  dependencies: [onnx_dep, cuda_headers],
  override_options: 'unity=off',
  build_by_default: false,
)

gpu_suites = []
if has_cudnn and cudnn_dep.found()
  gpu_suites += executable(
    'cuda-interop',
    'cuda/graphs.cpp',
    'cuda/interop.cpp',
    dependencies: [suite_dep, cuda_headers, toolkit_dep, cudnn_dep],
    kwargs: quick,
  )
endif
alias_target('gpu-suites', gpu_suites, backend_links, links)
