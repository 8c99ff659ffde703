hub = declare_dependency(
  link_with: static_library('hub', 'repository.c', dependencies: base),
  dependencies: base)
