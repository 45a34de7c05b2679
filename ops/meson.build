templates = ['ops/activation.hpp.in', 'ops/elementwise.hpp.in']
install_subdir('include/tenon', install_dir: get_option('includedir'), exclude_files: templates)
install_subdir(meson.current_build_dir() / 'include/tenon', install_dir: get_option('includedir'))

ops_headers = declare_dependency(include_directories: 'include', dependencies: core_headers)

library_parts += static_library(
  'ops',
  'activation.cpp',
  'arrange.cpp',
  'axis_order.cpp',
  'channel_norm.cpp',
  'compose_conv.cpp',
  'compose_elementwise.cpp',
  'conv.cpp',
  'einsum.cpp',
  'elementwise.cpp',
  'grid_sample.cpp',
  'index.cpp',
  'matmul.cpp',
  'nms.cpp',
  'normalize.cpp',
  'packed.cpp',
  'promotion.cpp',
  'random.cpp',
  'reduce.cpp',
  'resample.cpp',
  'resize.cpp',
  'results.cpp',
  'rnn.cpp',
  'rnn_layer.cpp',
  'rnn_weights.cpp',
  'run_elementwise.cpp',
  'search.cpp',
  'sort.cpp',
  'spatial.cpp',
  include_directories: 'private',
  dependencies: [ops_headers, core_dep],
  cpp_args: inlined,
  kwargs: part,
)
