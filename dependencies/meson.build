# The libraries that libtenon needs. Each is the system's or else its wrap's, and one error names all that are missing.
threads_dep = dependency('threads')
python = import('python').find_installation(pure: false, required: get_option('python'))

# For a machine that cannot fetch the wraps, that error has the user put them all into this folder.
folder = python.found() ? python.get_path('data') / 'tenon-deps' : ''
has_folder = python.found() and fs.is_dir(folder)

needs = {
  'fmt': {'version': '>=9', 'flags': '-DFMT_HEADER_ONLY=1'},
  'libhwy': {'version': '>=1.2', 'option': 'highway', 'file': 'libhwy.so.1'},
  'nlohmann_json': {'version': '>=3.11', 'option': 'safetensors'},
  'miniz': {'version': '>=3', 'option': 'npz', 'file': 'libminiz.so.3', 'flags': '-isystem' + folder / 'include/miniz'},
  'zlib': {'version': '>=1.2.9', 'option': 'npz', 'file': 'libz.so.1'},
  'dlpack': {'version': '>=1.1', 'option': 'dlpack'},
}
libraries = {}
missing = []
foreach name, need : needs
  is_required = 'option' not in need or get_option(need['option']).enabled()
  if not is_required and get_option(need['option']).disabled()
    library = dependency('', required: false)
  elif has_folder
    library = declare_dependency(
      compile_args: ['-isystem' + folder / 'include', need.get('flags', [])],
      link_args: 'file' in need ? folder / 'lib' / need['file'] : [],
    )
    if 'file' in need # The package takes a copy, so that it outlives the folder.
      install_data(folder / 'lib' / need['file'], install_dir: get_option('libdir'), follow_symlinks: true, install_tag: 'runtime')
    endif
  elif name == 'dlpack' and cpp.has_header_symbol('dlpack/dlpack.h', 'kDLFloat8_e4m3fn')
    library = declare_dependency() # It has no pkg-config file.
  else
    library = dependency(name, version: need['version'], required: false, allow_fallback: is_required, include_type: 'system')
  endif
  libraries += {name: library}
  missing += is_required and not library.found() ? name + need['version'] : []
endforeach

if missing.length() > 0
  packages = ''
  foreach name, need : needs
    packages += ' "@0@@1@"'.format(name, need['version'])
  endforeach
  remedy = python.found() ? f'create --yes --prefix "@folder@"' : 'install'
  error(
    'Tenon needs ' + ', '.join(missing) + ', which this system lacks and their wraps could not fetch.',
    f'Install them with micromamba, mamba or conda, and try again:\n\n  micromamba @remedy@ --channel conda-forge@packages@\n',
  )
endif

fmt_dep = libraries['fmt']
highway_dep = libraries['libhwy']
json_dep = libraries['nlohmann_json']
miniz_dep = libraries['miniz']
zlib_dep = libraries['zlib']
dlpack_dep = libraries['dlpack']
