vulkan_option = get_option('vulkan')
loader_dep = dependency('vulkan', version: '>=1.3.255', required: vulkan_option, include_type: 'system')
glslang = find_program('glslang', 'glslangValidator', required: vulkan_option)
has_vulkan = vulkan_option.require(
  loader_dep.found()
  and glslang.found()
  and cpp.has_header('spirv/unified1/spirv.hpp11')
  and (cpp.has_header('vma/vk_mem_alloc.h') or cpp.has_header('vk_mem_alloc.h')),
  error_message: 'it takes the SPIR-V headers and Vulkan Memory Allocator',
).allowed()
if not has_vulkan
  subdir_done()
endif

shader_parts = []
foreach name : [
  'activated', 'activations', 'attention', 'cast', 'common', 'elementwise_ops', 'fault', 'float_team', 'functions', 'heads',
  'matrices', 'number', 'packet', 'product', 'projection', 'quantized', 'real_functions', 'team', 'walk',
]
  shader_parts += files(f'shaders/include/@name@.glsl')
endforeach
shader_sources = []
foreach name : [
  'attention_matrices', 'attention_merge', 'attention_query', 'conv_direct', 'cumsum', 'dequantize', 'elementwise',
  'gather', 'normalize', 'product_matrices', 'product_scalar', 'project', 'project_quantized', 'random', 'reduce',
  'resample', 'rotary', 'scatter', 'slice_update', 'sort', 'transpose',
]
  shader_sources += files(f'shaders/@name@.comp')
endforeach
shaders = custom_target(
  input: shader_sources,
  output: ['shaders.hpp', 'shader_code.cpp'],
  command: [find_program('python3'), files('shaders/compile.py'), glslang, '@OUTPUT@', '@INPUT@'],
  depend_files: shader_parts,
)
generated += shaders

vulkan_part = plain_part + {
  'dependencies': [tenon_dep, fmt_dep, loader_dep, threads_dep],
  'gnu_symbol_visibility': 'hidden',
  # Vulkan's structures are meant to be mostly zero.
  'cpp_args': [sections, '-Wno-missing-field-initializers'],
}
vulkan_parts = [
  static_library('vulkan-allocator', 'runtime/vma.cpp', kwargs: vulkan_part),
  static_library('vulkan-shaders', shaders, kwargs: vulkan_part),
  static_library(
    'vulkan-runtime',
    'fusion/linker.cpp',
    'runtime/commands.cpp',
    'runtime/gpu.cpp',
    'runtime/memory.cpp',
    'runtime/physical_device.cpp',
    'runtime/pipelines.cpp',
    'runtime/queue.cpp',
    'runtime/status.cpp',
    kwargs: vulkan_part,
  ),
  static_library(
    'vulkan-kernels',
    shaders[0],
    'backend.cpp',
    'copy_cast/copy_cast.cpp',
    'copy_cast/staging.cpp',
    'copy_cast/tensor.cpp',
    'fusion/program.cpp',
    'kernels/attention.cpp',
    'kernels/conv.cpp',
    'kernels/elementwise.cpp',
    'kernels/index.cpp',
    'kernels/matmul.cpp',
    'kernels/normalize.cpp',
    'kernels/product.cpp',
    'kernels/project.cpp',
    'kernels/random.cpp',
    'kernels/reduce.cpp',
    'kernels/resample.cpp',
    'kernels/sort.cpp',
    'runtime/launch.cpp',
    kwargs: vulkan_part,
  ),
]
vulkan_module = shared_module(
  'tenon-backend-vulkan',
  link_whole: vulkan_parts,
  dependencies: vulkan_part['dependencies'],
  link_args: '-Wl,--gc-sections',
  install: true,
  install_dir: get_option('libdir') / 'tenon-backends',
  install_rpath: '$ORIGIN/..',
)
modules += {'vulkan': vulkan_module}
