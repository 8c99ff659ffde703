base_lib = static_library('base', 'cache.c', 'error.c', 'files.c', 'json.c', 'json_safe.c',
  'memory.c', 'suggest.c', 'text_stream.c', include_directories: root, dependencies: jansson)
base = declare_dependency(link_with: base_lib, include_directories: root,
  dependencies: [jansson, libm, threads])
