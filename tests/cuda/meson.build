# Needs no toolkit, and judges whichever module LAYERSPAN_CUDA_MODULE names.
cuda_kernels_test = executable('cuda_kernels', 'fragments.c', 'gpu.c', 'kernels.c', 'launches.c',
  dependencies: [kernels, kernel_check, test_support])

if build_cudasim
  test('simt', executable('simt', 'simt.cpp', link_with: simt,
    dependencies: [cuda_headers, test_support]), suite: 'sim')

  # Test case, capability and seed.
  foreach run : [['fragments', 75, 1], ['fragments-bf16', 75, 1], ['fragments-bf16', 80, 1],
                 ['launches', 75, 1], ['f32', 75, 1], ['f32', 90, 2], ['f16', 75, 3],
                 ['f16', 90, 4], ['bf16', 80, 5]]
    test('cuda-@0@-sm@1@'.format(run[0], run[1]), cuda_kernels_test, suite: 'sim', timeout: 600,
      depends: cudasim_module,
      env: {'LAYERSPAN_CUDA_MODULE': cudasim_module.full_path(), 'CK_RUN_CASE': run[0],
            'CUDASIM_CAPABILITY': run[1].to_string(), 'CUDASIM_SEED': run[2].to_string()})
  endforeach
endif
