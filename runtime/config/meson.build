config = declare_dependency(
  link_with: static_library('config', 'config_file.c', 'device_list.c', 'option_table.c',
    'options.c', dependencies: [partition, libconfig]),
  dependencies: partition)
