config = declare_dependency(
  link_with: static_library('config', 'config_file.c', 'config_text.c', 'cost_table.c',
    'device_list.c', 'option_table.c', 'options.c', 'printable.c', 'reader.c',
    dependencies: [partition, libconfig, dependency('icu-uc', include_type: 'system')]),
  dependencies: partition)
