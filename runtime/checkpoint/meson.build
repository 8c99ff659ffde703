checkpoint = declare_dependency(
  link_with: static_library('checkpoint', 'adapter.c', 'adapter_rules.c', 'checkpoint.c',
    'checksum.c', 'contents.c', 'convert.c', 'extents.c', 'pickle.c', 'pickle_input.c',
    'read_rows.c', 'safetensors.c', 'state_dict.c', 'tensor_writer.c', 'torch.c', 'weight_file.c',
    'zip.c',
    dependencies: [hub, dependency('icu-i18n', include_type: 'system')]),
  dependencies: hub)
