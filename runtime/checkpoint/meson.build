checkpoint = declare_dependency(
  link_with: static_library('checkpoint', 'checkpoint.c', 'contents.c', 'convert.c', 'extents.c',
    'pickle.c', 'read_rows.c', 'safetensors.c', 'state_dict.c', 'torch.c', 'weight_file.c', 'zip.c',
    dependencies: hub),
  dependencies: hub)
