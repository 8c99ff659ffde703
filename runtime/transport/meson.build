transport = declare_dependency(
  link_with: static_library('transport', 'local.c', 'mpi.c', 'probe.c',
    dependencies: [ranks, partition]),
  dependencies: [ranks, partition])

# NCCL's transport lives in the CUDA module.
cuda_host_sources += files('nccl.c', 'nccl_calls.c', 'nccl_settings.c', 'nccl_setup.c')
