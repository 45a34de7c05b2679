project('highway', 'cpp', version: '1.2.0', license: 'Apache-2.0')

# Tenon uses its headers, its choice of a target and its allocator.
sources = ['hwy/abort.cc', 'hwy/aligned_allocator.cc', 'hwy/per_target.cc', 'hwy/targets.cc']
library = static_library('hwy', sources, pic: true, gnu_symbol_visibility: 'hidden', override_options: 'unity=off')
highway_dep = declare_dependency(include_directories: '.', link_with: library)
