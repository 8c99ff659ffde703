if build_cudasim
  test('standins', executable('test_standins', 'test_standins.cpp', 'test_cublaslt.cpp',
      'test_nccl.cpp', link_with: cudasim_standins,
      dependencies: [test_support, cudasim_dependencies]),
    suite: 'sim', timeout: 300)
  test('cuda-device', executable('test_device', 'test_device.c',
      dependencies: [test_support, kernels], link_args: '-Wl,--wrap=glob64'),
    env: {'LAYERSPAN_CUDA_MODULE': cudasim_module.full_path()}, depends: cudasim_module,
    suite: 'sim', timeout: 300)
endif
