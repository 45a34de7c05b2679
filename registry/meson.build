install_subdir('include/tenon', install_dir: get_option('includedir'))

registry_headers = declare_dependency(include_directories: 'include')
registry_dep = declare_dependency(
  include_directories: 'private',
  dependencies: [registry_headers, fmt_dep, dependency('dl')],
)

library_parts += static_library('registry', 'catalog.cpp', 'fork_gate.cpp', 'loader.cpp', dependencies: registry_dep, kwargs: plain_part)

# The one file in which the shared and the static library differ.
linkage = {}
foreach kind, is_static : {'shared': 'false', 'static': 'true'}
  linkage += {
    kind: static_library(
      'linkage-' + kind,
      'linkage.cpp',
      cpp_args: '-DTENON_IS_STATIC=' + is_static,
      dependencies: registry_dep,
      build_by_default: false,
      kwargs: part,
    ),
  }
endforeach
