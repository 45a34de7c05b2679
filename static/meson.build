# The static libraries, from the objects of the shared ones. Each holds a single object, so a linker that takes any of
# it takes the registrars too. --gc-sections then drops the functions that nothing calls.
objcopy = find_program('objcopy', required: get_option('static'))
if not objcopy.found()
  subdir_done()
endif

merge = cpp.cmd_array() + ['-r', '-nostdlib', '-Wl,--force-group-allocation', '-o', '@OUTPUT@']
if inlined.length() > 0
  merge += inlined + sections + ['-flinker-output=nolto-rel']
endif
# As with a shared library, what is hidden stays its own, and its static initialisers run before the application's.
# objcopy cannot make a unique symbol local, but can a weak one.
weaken = ['--wildcard', '--weaken-symbol=_Z*N5tenon8registry5localEv*']
inputs = {'tenon': [library_parts, linkage['static']]}
if has_onnx
  inputs += {'tenon-onnx': libtenon_onnx.extract_all_objects(recursive: false)}
endif

static_needs = [fmt_dep, highway_dep, threads_dep, dependency('dl')] + zip_deps
static_libraries = []
priority = 1000
foreach name, objects : inputs
  priority += 1
  merged = custom_target(
    output: name + '-merged.o',
    input: objects,
    command: [merge, '-Wl,--whole-archive', '@INPUT@', '-Wl,--no-whole-archive'],
  )
  sealed = custom_target(
    output: name + '.o',
    input: merged,
    command: [objcopy, weaken, '--localize-hidden', f'--rename-section=.init_array=.init_array.0@priority@', '@INPUT@', '@OUTPUT@'],
  )
  library = static_library(
    name + '-static',
    sealed,
    link_with: static_libraries,
    dependencies: static_needs,
    pic: true,
    build_by_default: get_option('static'),
    install: get_option('static'),
  )
  static_libraries += library
  static_dep = declare_dependency(
    link_with: library,
    link_args: '-Wl,--gc-sections',
    dependencies: (name == 'tenon' ? tenon_dep : onnx_dep).partial_dependency(includes: true),
  )
  meson.override_dependency(name + '-static', static_dep)
endforeach
alias_target('static-libraries', static_libraries)
