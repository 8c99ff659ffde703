# These need no toolkit, and judge whichever module LAYERSPAN_CUDA_MODULE names.
test_gpu = declare_dependency(
  link_with: static_library('test_gpu', 'gpu.c', dependencies: [kernels, test_support]),
  dependencies: [kernels, kernel_check, test_support])
test_wrappers = executable('test_wrappers', 'test_wrappers.c', dependencies: test_gpu)
test_launches = executable('test_launches', 'test_launches.c', dependencies: test_gpu)
test_far_offsets = executable('test_far_offsets', 'test_far_offsets.c', dependencies: test_gpu)
test_sequences = executable('test_sequences', 'test_sequences.c', dependencies: test_gpu)
test_cuda_cases = executable('test_cuda_cases', 'test_cuda_cases.c', dependencies: test_gpu)

if not build_cudasim
  subdir_done()
endif

test_choices = executable('test_choices', 'test_choices.c', '../hub/scratch.c',
  dependencies: test_gpu)

test('simt', executable('test_simt', 'test_simt.cpp', link_with: simt,
  dependencies: [cuda_headers, test_support]), suite: 'sim')

cuda_runs = {
  'wrappers': [test_wrappers, []],
  'wrappers-sm80': [test_wrappers, ['CUDASIM_CAPABILITY=80']],
  'launches': [test_launches, []],
  'far-offsets': [test_far_offsets, []],
  'sequences': [test_sequences, []],
  'f32': [test_cuda_cases, ['CK_RUN_CASE=f32', 'CUDASIM_SEED=1']],
  'f16': [test_cuda_cases, ['CK_RUN_CASE=f16', 'CUDASIM_SEED=2']],
  'f16-no-epilogues': [test_cuda_cases,
    ['CK_RUN_CASE=f16', 'CUDASIM_SEED=3', 'CUDASIM_EPILOGUES=0', 'CUDASIM_CAPABILITY=80']],
  'bf16': [test_cuda_cases, ['CK_RUN_CASE=bf16', 'CUDASIM_SEED=4', 'CUDASIM_CAPABILITY=90']],
  'int8': [test_cuda_cases, ['CK_RUN_CASE=int8', 'CUDASIM_SEED=5']],
  'int8-sm90': [test_cuda_cases, ['CK_RUN_CASE=int8', 'CUDASIM_SEED=6', 'CUDASIM_CAPABILITY=90']],
  'f16-sm61': [test_cuda_cases,
    ['CK_RUN_CASE=f16', 'CUDASIM_SEED=7', 'CUDASIM_EPILOGUES=0', 'CUDASIM_CAPABILITY=61']],
  'int8-sm60': [test_cuda_cases, ['CK_RUN_CASE=int8', 'CUDASIM_SEED=8', 'CUDASIM_CAPABILITY=60']],
  'int8-sm70': [test_cuda_cases, ['CK_RUN_CASE=int8', 'CUDASIM_SEED=9', 'CUDASIM_CAPABILITY=70']],
  'choices': [test_choices, []],
}
foreach name, run : cuda_runs
  test('cuda-kernels-' + name, run[0], suite: 'sim', depends: cudasim_module, timeout: 600,
    env: run[1] + ['LAYERSPAN_CUDA_MODULE=' + cudasim_module.full_path()])
endforeach

if build_traced
  foreach name : ['traffic', 'train_traffic']
    test('cuda-' + name.replace('_', '-'),
      executable('test_' + name, 'test_@0@.c'.format(name), 'watch.c', dependencies: test_gpu),
      suite: 'sim', depends: traced_module, timeout: 300,
      env: {'LAYERSPAN_CUDA_MODULE': traced_module.full_path(), 'CUDASIM_CAPABILITY': '90'})
  endforeach
endif
