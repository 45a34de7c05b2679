# How other projects find an installed Tenon.
import('pkgconfig').generate(
  name: 'Tenon',
  filebase: 'tenon',
  description: 'A C++20 tensor runtime with pluggable backends',
  libraries: ['-L${libdir}', '-Wl,-rpath,${libdir}', '-ltenon'],
  extra_cflags: '-std=c++20',
)
if has_onnx
  import('pkgconfig').generate(
    name: 'Tenon ONNX',
    filebase: 'tenon-onnx',
    description: 'Runs ONNX models on Tenon',
    libraries: ['-L${libdir}', '-ltenon-onnx'],
    requires: 'tenon',
  )
endif

foreach name : ['tenon-config', 'tenon-config-version']
  configure_file(
    input: f'@name@.cmake.in',
    output: f'@name@.cmake',
    format: 'cmake@',
    configuration: {
      'VERSION': meson.project_version(),
      'MAJOR': meson.project_version().split('.')[0],
      'INCLUDE_FROM_LIB': fs.relative_to(
        get_option('prefix') / get_option('includedir'),
        get_option('prefix') / get_option('libdir'),
      ),
    },
    install_dir: get_option('libdir') / 'cmake' / 'tenon',
    install_tag: 'devel',
  )
endforeach
