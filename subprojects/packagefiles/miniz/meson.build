project('miniz', 'c', version: '3.1.1', license: 'MIT')

configure_file(output: 'miniz_export.h', configuration: {'MINIZ_EXPORT': true})
sources = ['miniz.c', 'miniz_tdef.c', 'miniz_tinfl.c', 'miniz_zip.c']
library = static_library('miniz', sources, pic: true, gnu_symbol_visibility: 'hidden', override_options: 'unity=off')
miniz_dep = declare_dependency(include_directories: '.', link_with: library)
