# How other projects find an installed Tenon.
# Meson writes a second file for each, in meson-uninstalled/. There the headers are still in the folders of their parts.
pkgconfig = import('pkgconfig')
header_folders = ['.', 'registry', 'core', 'ops', 'graph', 'io', 'bindings/c', 'onnx', 'backends/cuda']
source_flags = []
foreach folder : header_folders
  source_flags += '-I${srcdir}' / folder / 'include'
endforeach
source_flags += ['-I${prefix}/ops/include', '-I${prefix}/bindings/c/include'] # The generated ones.
pkgconfig.generate(
  name: 'Tenon',
  filebase: 'tenon',
  description: 'A C++20 tensor runtime with pluggable backends',
  libraries: ['${search}', '-ltenon'],
  extra_cflags: ['-std=c++20', '${headers}'],
  unescaped_variables: {'search': '-L${libdir} -Wl,-rpath,${libdir}', 'headers': '-I${includedir}'},
  unescaped_uninstalled_variables: {
    'search': '-L${prefix} -L${prefix}/onnx -Wl,-rpath,${prefix} -Wl,-rpath,${prefix}/onnx',
    'headers': ' '.join(source_flags),
  },
)
if has_onnx
  pkgconfig.generate(
    name: 'Tenon ONNX',
    filebase: 'tenon-onnx',
    description: 'Runs ONNX models on Tenon',
    libraries: ['-L${libdir}', '-ltenon-onnx'],
    requires: 'tenon',
  )
endif
if get_option('static')
  static_needs_found = []
  foreach need : static_needs
    static_needs_found += need.found() ? need : []
  endforeach
  pkgconfig.generate(
    name: 'Tenon, static',
    filebase: 'tenon-static',
    description: 'A C++20 tensor runtime, as a static library',
    libraries: ['${search}', '-ltenon-static', '-Wl,--gc-sections', static_needs_found],
    extra_cflags: ['-std=c++20', '${headers}'],
    unescaped_variables: {'search': '-L${libdir}', 'headers': '-I${includedir}'},
    unescaped_uninstalled_variables: {'search': '-L${prefix}/static', 'headers': ' '.join(source_flags)},
  )
  if has_onnx
    pkgconfig.generate(
      name: 'Tenon ONNX, static',
      filebase: 'tenon-onnx-static',
      description: 'Runs ONNX models on Tenon, as a static library',
      libraries: ['-L${libdir}', '-ltenon-onnx-static'],
      requires: 'tenon-static',
    )
  endif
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
