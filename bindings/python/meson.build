python_package = []
if get_option('python').disabled()
  subdir_done()
endif
assert(has_dlpack and has_onnx, 'The Python package needs dlpack.h and protobuf')
python = import('python').find_installation(pure: false)

# nanobind ships as source, and is compiled into each extension.
nanobind = run_command(python, '-c', 'import nanobind; print(nanobind.source_dir())', check: true).stdout().strip()
nanobind_args = ['-DNDEBUG', '-fno-strict-aliasing']
foreach folder : ['src', 'include', 'ext/robin_map/include']
  nanobind_args += '-isystem' + fs.parent(nanobind) / folder
endforeach

python_sources = files(
  'compile.cpp',
  'creation.cpp',
  'dlpack.cpp',
  'elementwise.cpp',
  'files.cpp',
  'indexing.cpp',
  'layers.cpp',
  'module.cpp',
  'nanobind.cpp',
  'onnx.cpp',
  'ops.cpp',
  'tensor.cpp',
)
subdir('tenon')
alias_target('python', python_package, modules)
