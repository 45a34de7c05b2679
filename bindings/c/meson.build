install_headers('include/tenon/tenon.h', subdir: 'tenon')
c_headers = declare_dependency(include_directories: 'include')

library_parts += static_library(
  'c-api',
  'compile.cpp',
  'elementwise.cpp',
  'files.cpp',
  'layers.cpp',
  'ops.cpp',
  'runtime.cpp',
  'tensor.cpp',
  dependencies: [c_headers, graph_headers, io_headers],
  kwargs: plain_part,
)
