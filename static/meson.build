# The static libraries, from the objects of the shared ones. Each holds a single object, so a linker that takes any of
# it takes the registrars too. --gc-sections then drops the functions that nothing calls.
objcopy = find_program('objcopy', required: get_option('static'))
nm = find_program('nm', required: get_option('static'))
if not (objcopy.found() and nm.found())
  subdir_done()
endif
seal = find_program('seal')

partial_link = cpp.cmd_array() + ['-r', '-nostdlib', '-o', '@OUTPUT@', '-Wl,--whole-archive', '@INPUT@', '-Wl,--no-whole-archive']

# LTO has a link to itself, in one partition. With several, g++ 12 crashes; and beside plain objects, it loses the inline
# functions that they share. Its result takes the place of its parts, so initialisers keep their order.
plain_parts = []
foreach each : library_parts
  if inlined.length() == 0 or each not in inlined_parts
    plain_parts += each
  elif each == inlined_parts[0]
    plain_parts += custom_target(
      output: 'tenon-inlined.o',
      input: inlined_parts,
      command: [partial_link, inlined, sections, '-flinker-output=nolto-rel', '-flto-partition=one'],
    )
  endif
endforeach

inputs = {'tenon': [plain_parts, linkage['static']]}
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
    command: [partial_link, '-Wl,--force-group-allocation'],
  )
  sealed = custom_target(output: name + '.o', input: merged, command: [seal, nm, objcopy, priority.to_string(), '@INPUT@', '@OUTPUT@'])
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
