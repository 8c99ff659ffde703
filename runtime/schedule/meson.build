schedule = declare_dependency(
  link_with: static_library('schedule', 'packer.c', 'request.c', 'scheduler.c',
    dependencies: decode),
  dependencies: decode)
