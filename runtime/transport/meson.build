transport = declare_dependency(
  link_with: static_library('transport', 'local.c', dependencies: kernels), dependencies: kernels)
