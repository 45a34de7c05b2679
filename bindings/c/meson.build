install_subdir(meson.current_build_dir() / 'include/tenon', install_dir: get_option('includedir'))
c_headers = declare_dependency(include_directories: 'include')

# These two go with libtenon-onnx.
c_onnx_header = files('include/tenon/onnx.h')
c_onnx_source = files('onnx.cpp', 'onnx_options.cpp')

library_parts += static_library(
  'c-api',
  'attention.cpp',
  'compile.cpp',
  'constants.cpp',
  'files.cpp',
  'layers.cpp',
  'ops.cpp',
  'quantize.cpp',
  'runtime.cpp',
  'tensor.cpp',
  dependencies: [c_headers, graph_headers, io_headers],
  kwargs: plain_part,
)
