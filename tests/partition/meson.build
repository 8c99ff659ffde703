test('partition', executable('test_search', 'test_search.c', dependencies: [partition, test_support]), timeout: 300)

test('cards', executable('test_cards', 'test_cards.c', dependencies: [partition, test_support]))

machines_flag = '-DMACHINES="@0@"'.format(meson.current_source_dir())
test('topology', executable('test_topology', 'test_topology.c', '../hub/scratch.c',
  c_args: machines_flag, dependencies: [partition, test_support]))

test_rates = executable('test_rates', 'test_rates.c', '../hub/scratch.c', c_args: machines_flag,
  dependencies: [partition, kernels, test_support], link_language: 'cpp')
test('rates', test_rates, env: {'CK_RUN_CASE': 'host'}, timeout: 120)
if build_cudasim
  test('rates-gpu', test_rates, suite: 'sim', depends: cudasim_module, timeout: 120,
    env: {'CK_RUN_CASE': 'simulated', 'LAYERSPAN_CUDA_MODULE': cudasim_module.full_path()})
endif
