examples_option = get_option('examples').disable_auto_if(meson.is_subproject())
cli_dep = dependency('CLI11', required: examples_option, include_type: 'system')
audio_deps = [
  dependency('sndfile', required: examples_option, include_type: 'system'),
  cpp.find_library('soxr', has_headers: 'soxr.h', required: examples_option),
]
has_examples = examples_option.require(
  cli_dep.found() and audio_deps[0].found() and audio_deps[1].found() and json_dep.found(),
).allowed()
if not has_examples
  subdir_done()
endif

# The tests and the benchmarks run the same models.
vad_dep = declare_dependency(
  include_directories: '.',
  link_with: static_library('vad-model', 'vad/audio.cpp', 'vad/model.cpp', 'vad/stream.cpp', dependencies: [tenon_dep, audio_deps]),
  dependencies: tenon_dep,
)
odometry_sources = files('odometry/network.cpp', 'odometry/weights.cpp')
decoder_dep = declare_dependency(
  include_directories: '.',
  link_with: static_library(
    'generate-decoder',
    files('generate/decoder.cpp', 'generate/gguf_model.cpp', 'generate/rotary.cpp', 'generate/token_stream.cpp'),
    files('generate/weights.cpp'),
    dependencies: [tenon_dep, fmt_dep, json_dep],
    override_options: 'optimization=0',
  ),
  dependencies: tenon_dep,
)

# The voice detector finds its default recording beside itself.
example_sources = {
  'vad': files('vad/main.cpp', 'vad/report.cpp'),
  'odometry': files('odometry/main.cpp') + odometry_sources,
  'train': files('train/main.cpp'),
  'first-program': files('first_program.cpp'),
}
example_programs = [fs.copyfile('vad/speech.flac')]
foreach name, sources : example_sources
  example_programs += executable(name, sources, dependencies: [vad_dep, cli_dep, fmt_dep], override_options: 'optimization=0')
endforeach
if has_onnx
  example_programs += executable(
    'speak',
    'speak/main.cpp',
    'speak/voice.cpp',
    dependencies: [onnx_dep, audio_deps[0], cli_dep, fmt_dep, json_dep],
    override_options: 'optimization=0',
  )
endif
text_deps = [
  dependency('libpcre2-8', version: '>=10.40', required: false, include_type: 'system'),
  dependency('libutf8proc', required: false, include_type: 'system'),
]
if text_deps[0].found() and text_deps[1].found()
  # Unoptimised, reading a tokenizer would take seconds.
  generate_files = static_library(
    'generate-files',
    files('generate/bpe.cpp', 'generate/chat.cpp', 'generate/checkpoint.cpp', 'generate/gguf_tokenizer.cpp'),
    files('generate/model.cpp', 'generate/pre_tokenizer.cpp', 'generate/regex.cpp', 'generate/tokenizer.cpp'),
    files('generate/unicode.cpp'),
    dependencies: [tenon_dep, text_deps, fmt_dep, json_dep],
    override_options: 'optimization=1',
  )
  example_programs += executable(
    'generate',
    files('generate/main.cpp', 'generate/options.cpp'),
    link_with: generate_files,
    dependencies: [decoder_dep, cli_dep, fmt_dep, json_dep],
    override_options: 'optimization=0',
  )
endif
alias_target('demo', example_programs[0], example_programs[1])

# The example backend is a project of its own. This copy is for the linter.
shared_module(
  'tenon-backend-example',
  files('backend/elementwise.cpp', 'backend/index.cpp', 'backend/matmul.cpp', 'backend/reduce.cpp', 'backend/storage.cpp'),
  dependencies: tenon_dep,
  override_options: 'unity=off',
  build_by_default: false,
)
