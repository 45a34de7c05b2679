install_subdir('include/tenon', install_dir: get_option('includedir'))

io_headers = declare_dependency(include_directories: 'include', dependencies: ops_headers)
has_npz = miniz_dep.found() and zlib_dep.found()
zip_deps = has_npz ? [miniz_dep, zlib_dep] : []
has_dlpack = dlpack_dep.found()

library_parts += static_library(
  'io',
  'disk_file.cpp',
  'gguf_blocks.cpp',
  'input_file.cpp',
  'load.cpp',
  'npy.cpp',
  'npy_header.cpp',
  'npy_types.cpp',
  'output_file.cpp',
  'save.cpp',
  'signature.cpp',
  'stored.cpp',
  has_dlpack ? 'dlpack.cpp' : 'dlpack_off.cpp',
  json_dep.found() ? ['gguf.cpp', 'json.cpp', 'safetensors.cpp', 'shards.cpp'] : ['gguf_off.cpp', 'safetensors_off.cpp'],
  has_npz ? ['npz_read.cpp', 'npz_write.cpp', 'zip_names.cpp'] : 'npz_off.cpp',
  include_directories: 'private',
  dependencies: [io_headers, core_dep, json_dep, zip_deps, dlpack_dep],
  kwargs: plain_part,
)
