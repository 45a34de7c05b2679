has_onnx = get_option('onnx').allowed()
onnx_dep = declare_dependency()
if not has_onnx
  subdir_done()
endif
install_headers('include/tenon/onnx.hpp', c_onnx_header, subdir: 'tenon')

operator_sources = files(
  'operators/activation.cpp',
  'operators/attend.cpp',
  'operators/attention.cpp',
  'operators/bits.cpp',
  'operators/call.cpp',
  'operators/cast.cpp',
  'operators/contrib_attention.cpp',
  'operators/contrib_group_query.cpp',
  'operators/contrib_norm.cpp',
  'operators/control.cpp',
  'operators/conv.cpp',
  'operators/elementwise.cpp',
  'operators/fourier.cpp',
  'operators/grid.cpp',
  'operators/index.cpp',
  'operators/linear_attention.cpp',
  'operators/loop.cpp',
  'operators/loss.cpp',
  'operators/making.cpp',
  'operators/matmul.cpp',
  'operators/node_info.cpp',
  'operators/norm.cpp',
  'operators/pad.cpp',
  'operators/pool.cpp',
  'operators/quantize.cpp',
  'operators/random.cpp',
  'operators/rearrange.cpp',
  'operators/recurrent.cpp',
  'operators/reduce.cpp',
  'operators/region.cpp',
  'operators/resize.cpp',
  'operators/scan.cpp',
  'operators/search.cpp',
  'operators/sequence.cpp',
  'operators/shape.cpp',
  'operators/signal.cpp',
  'operators/table.cpp',
  'operators/windows.cpp',
)
if get_option('onnx_operators').length() > 0
  copies = ['chosen_plain_operators.inc', 'chosen_left_out_operators.inc']
  foreach source : operator_sources
    copies += 'chosen_' + fs.name(source)
  endforeach
  operator_sources = custom_target(
    'chosen-operators',
    input: operator_sources,
    output: copies,
    command: [opgen_python, files('../tools/choose_operators.py'), '@OUTDIR@', ','.join(get_option('onnx_operators')), '@INPUT@'],
    depend_files: '../ops/ops.toml',
  )
endif

libtenon_onnx = shared_library(
  'tenon-onnx',
  c_onnx_source,
  'constant.cpp',
  'evaluate.cpp',
  'execution.cpp',
  'model.cpp',
  operator_sources,
  'optimize/drop_dead_nodes.cpp',
  'optimize/fold_batch_norms.cpp',
  'optimize/fold_constants.cpp',
  'optimize/fuse_gelus.cpp',
  'optimize/fuse_norms.cpp',
  'optimize/fuse_silus.cpp',
  'optimize/merge_repeats.cpp',
  'optimize/narrow_floats.cpp',
  'optimize/passes.cpp',
  'optimize/place_weights.cpp',
  'optimize/prepack_operators.cpp',
  'optimize/rewriter.cpp',
  'plan/host_values.cpp',
  'plan/planner.cpp',
  'plan/schedule.cpp',
  'plan/segment.cpp',
  'plan/walk.cpp',
  'ports.cpp',
  'read/inline_functions.cpp',
  'read/link.cpp',
  'read/load_operator.cpp',
  'read/order.cpp',
  'read/parse.cpp',
  'read/parse_tensor.cpp',
  'read/wire.cpp',
  'run_state.cpp',
  'runner.cpp',
  'value.cpp',
  'warm_up.cpp',
  include_directories: ['include', 'private'],
  dependencies: [tenon_dep, fmt_dep],
  cpp_args: sections,
  gnu_symbol_visibility: 'hidden',
  override_options: plain_part['override_options'] + ['unity_size=12'],
  link_args: ['-Wl,--gc-sections', '-Wl,--version-script=' + meson.project_source_root() / 'tools/exports.map'],
  soversion: 0,
  install: true,
  install_rpath: '$ORIGIN',
)
onnx_dep = declare_dependency(include_directories: 'include', link_with: libtenon_onnx, dependencies: tenon_dep)
meson.override_dependency('tenon-onnx', onnx_dep)
