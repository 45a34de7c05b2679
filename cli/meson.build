cli_option = get_option('cli').disable_auto_if(meson.is_subproject())
cli_dep = dependency('CLI11', required: cli_option, include_type: 'system')
has_cli = cli_option.require(cli_dep.found() and json_dep.found() and has_onnx).allowed()
if has_cli
  cli = executable(
    'tenon',
    'backends.cpp',
    'conform.cpp',
    'convert.cpp',
    'main.cpp',
    'model.cpp',
    'model_compare.cpp',
    'model_inputs.cpp',
    'model_profile.cpp',
    'show.cpp',
    'tensor_table.cpp',
    dependencies: [onnx_dep, cli_dep, dependency('dl'), fmt_dep, json_dep],
    override_options: 'optimization=0',
    install: true,
    install_rpath: '$ORIGIN' / fs.relative_to(get_option('prefix') / get_option('libdir'), get_option('prefix') / get_option('bindir')),
  )
  alias_target('product', cli, python_package, links)
endif
