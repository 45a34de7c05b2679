install_subdir('include/tenon', install_dir: get_option('includedir'))

graph_headers = declare_dependency(include_directories: 'include', dependencies: ops_headers)

library_parts += static_library(
  'graph',
  'arenas.cpp',
  'branches.cpp',
  'compile.cpp',
  'dead_steps.cpp',
  'execution_plan.cpp',
  'fold_epilogues.cpp',
  'fuse_appends.cpp',
  'fuse_attention.cpp',
  'fuse_convolutions.cpp',
  'fuse_elementwise.cpp',
  'fuse_projections.cpp',
  'fuse_rotary.cpp',
  'fused_step.cpp',
  'plan.cpp',
  'plan_memory.cpp',
  'record.cpp',
  'recording.cpp',
  'replay.cpp',
  'share_heads.cpp',
  'split_view.cpp',
  'step_edits.cpp',
  include_directories: 'private',
  dependencies: [graph_headers, core_dep],
  kwargs: plain_part,
)
