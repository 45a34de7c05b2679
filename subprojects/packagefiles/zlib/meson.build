project('zlib', 'c', version: '1.3.1', license: 'Zlib')

# Tenon uses its checksum alone.
library = static_library('z', 'crc32.c', pic: true, gnu_symbol_visibility: 'hidden')
zlib_dep = declare_dependency(include_directories: '.', link_with: library)
