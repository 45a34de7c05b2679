install_subdir('include/tenon', install_dir: get_option('includedir'))

io_headers = declare_dependency(include_directories: 'include', dependencies: ops_headers)
json_dep = dependency('nlohmann_json', version: '>=3.11', required: get_option('safetensors'), include_type: 'system')
zip_deps = [
  dependency('miniz', version: '>=3', required: get_option('npz'), include_type: 'system'),
  dependency('zlib', version: '>=1.2.9', required: get_option('npz'), include_type: 'system'),
]
has_npz = zip_deps[0].found() and zip_deps[1].found()
if not has_npz
  zip_deps = []
endif
has_dlpack = cpp.has_header_symbol('dlpack/dlpack.h', 'kDLFloat8_e4m3fn', required: get_option('dlpack'))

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
  dependencies: [io_headers, core_dep, json_dep, zip_deps],
  kwargs: plain_part,
)
