transport = declare_dependency(
  link_with: static_library('transport', 'local.c', 'probe.c', dependencies: [kernels, partition]),
  dependencies: [kernels, partition])

# NCCL's transport lives in the CUDA module.
cuda_host_sources += files('nccl.c')
