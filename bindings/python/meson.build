python_package = []
if get_option('python').disabled()
  subdir_done()
endif
assert(has_dlpack and has_onnx, 'The Python package needs dlpack.h and -Donnx')

# nanobind ships as source, and is compiled into each extension.
nanobind = run_command(python, '-c', 'import nanobind; print(nanobind.source_dir())', check: true).stdout().strip()
nanobind_args = ['-DNDEBUG', '-fno-strict-aliasing']
foreach folder : ['src', 'include', 'ext/robin_map/include']
  nanobind_args += '-isystem' + fs.parent(nanobind) / folder
endforeach

nanobind_library = static_library(
  'nanobind',
  'nanobind.cpp',
  cpp_args: [nanobind_args, '-DPy_LIMITED_API=0x030c0000'],
  dependencies: python.dependency(),
  override_options: 'optimization=s',
  kwargs: part,
)

python_sources = files(
  'attention.cpp',
  'compile.cpp',
  'creation.cpp',
  'dlpack.cpp',
  'elementwise.cpp',
  'files.cpp',
  'gil.cpp',
  'indexing.cpp',
  'interrupt.cpp',
  'layers.cpp',
  'module.cpp',
  'numpy.cpp',
  'onnx.cpp',
  'ops.cpp',
  'quantize.cpp',
  'tensor.cpp',
)
subdir('tenon')
alias_target('python', python_package, backend_links)
