python_package += python.extension_module(
  '_core',
  python_sources,
  cpp_args: nanobind_args,
  include_directories: '..',
  dependencies: [onnx_dep, dlpack_dep],
  link_with: nanobind_library,
  limited_api: '3.12',
  override_options: 'optimization=s',
  subdir: 'tenon',
  install: true,
)

# The copies make the build folder's package whole.
foreach file : [
  '__init__.py', '_arrays.py', '_compile.py', '_core.pyi', '_dtypes.py', '_files.py', '_operators.py', '_pickling.py',
  'onnx.py', 'py.typed', 'ray.py',
]
  python.install_sources(file, subdir: 'tenon')
  python_package += fs.copyfile(file)
endforeach
subdir('serve')
