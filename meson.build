project(
  'tenon',
  'cpp',
  version: '0.2.0',
  meson_version: '>=1.3',
  # Each target is compiled as one file, which takes a third of the time: its files share most of their templates.
  default_options: ['cpp_std=c++20', 'buildtype=release', 'b_ndebug=if-release', 'warning_level=2', 'unity=on', 'unity_size=100'],
)

cpp = meson.get_compiler('cpp')
fs = import('fs')
subdir('dependencies')

# Tenon reads neither math's errno nor the floating-point flags, and keeping them stops loops from vectorising.
add_project_arguments('-fno-math-errno', '-fno-trapping-math', '-fno-semantic-interposition', language: 'cpp')
# What the host works out, such as a filter's weights, is the same on Arm as on x86. Tuned kernels turn this back on.
add_project_arguments('-ffp-contract=off', language: 'cpp')

# Each folder is a static library that sees only the headers of the folders that it names. They are linked in whole,
# because a linker drops the static registrars of an archive.
part = {'pic': true, 'gnu_symbol_visibility': 'inlineshidden'}
# With a section for each function, a static program drops those that it does not call.
sections = ['-ffunction-sections', '-fdata-sections']
# Where speed is not the point, a lower level halves the time to build.
plain_part = part + {'cpp_args': sections, 'override_options': get_option('optimization') == '3' ? ['optimization=2'] : []}
# A small op is many short calls between the files of core/ and ops/, so those are optimised as one.
inlined = get_option('lto') and cpp.get_id() == 'gcc' and get_option('optimization') == '3' ? ['-flto=auto'] : []
library_parts = []
inlined_parts = [] # Those of them that are compiled with `inlined`.
generated = [] # Headers that the linter needs.
subdir('tools/opgen')
subdir('registry')
subdir('core')
subdir('ops')
subdir('graph')
subdir('io')
subdir('backends/reference')
subdir('backends/cpu')
subdir('bindings/c')

libtenon = shared_library(
  'tenon',
  link_whole: [library_parts, linkage['shared']],
  dependencies: threads_dep,
  # The pool's threads outlive a dlclose.
  link_args: ['-Wl,-Bsymbolic-functions,-z,nodelete', '-Wl,--version-script=' + meson.current_source_dir() / 'tools/exports.map', inlined],
  link_depends: 'tools/exports.map',
  soversion: 0, # The file has this name too, since a wheel cannot hold a link to it.
  install: true,
  install_rpath: '$ORIGIN',
)
install_headers('include/tenon/rnn_file.hpp', 'include/tenon/tenon.hpp', subdir: 'tenon')
tenon_dep = declare_dependency(
  include_directories: 'include',
  dependencies: [graph_headers, io_headers, c_headers],
  link_with: libtenon,
)
meson.override_dependency('tenon', tenon_dep)

subdir('onnx')
subdir('static')
subdir('tools')
modules = {}
subdir('backends/cuda')
subdir('backends/vulkan')
# As in an installation, the modules and the conformance suite are in folders beside libtenon.
links = custom_target(output: 'tenon-conformance', command: ['ln', '-sfn', 'tests', '@OUTPUT@'], build_by_default: true)
module_links = {}
foreach name, module : modules
  module_links += {
    name: custom_target(
      input: module,
      output: f'@name@.linked',
      command: ['sh', '-c', 'mkdir -p tenon-backends && ln -sfr "$0" tenon-backends && touch "$1"', '@INPUT@', '@OUTPUT@'],
      build_by_default: true,
    ),
  }
endforeach
vulkan_link = module_links.get('vulkan', [])
backend_links = [module_links.get('cuda', []), vulkan_link]
alias_target('library', libtenon, has_onnx ? libtenon_onnx : [])
alias_target('modules', backend_links, links)
alias_target('vulkan', vulkan_link, links)
alias_target('generated', generated, links)

subdir('bindings/python')
subdir('cli')
subdir('examples')
subdir('benchmarks')
subdir('tests')

summary(
  {
    'Vector kernels (Highway)': highway_dep.found(),
    'Safetensors (nlohmann_json)': json_dep.found(),
    'npz (miniz, zlib)': has_npz,
    'DLPack': has_dlpack,
    'ONNX': has_onnx,
    'CUDA module': has_cuda,
    'Layers on cuDNN': has_cudnn,
    'Vulkan module': has_vulkan,
    'The tenon command': has_cli,
  },
  bool_yn: true,
)
