decode = declare_dependency(
  link_with: static_library('decode', 'generation.c', 'rules.c', 'search.c',
    dependencies: [config, model]),
  dependencies: [config, model])
