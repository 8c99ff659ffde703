kernel_runner = declare_dependency(
  link_with: static_library('kernel_runner', 'runner.c',
    dependencies: [kernel_check, test_support]),
  dependencies: [kernel_check, test_support])

test_cpu_cases = executable('test_cpu_cases', 'test_cpu_cases.c',
  dependencies: [kernel_runner, cpu_kernels])
test('cpu-kernels', test_cpu_cases, suite: 'kernels', timeout: 600)
if host_machine.cpu_family() == 'x86_64'
  foreach name, limit : {'cpu-kernels-avx2': 'AVX2', 'cpu-kernels-baseline': 'SSE41'}
    test(name, test_cpu_cases, suite: 'kernels', timeout: 600,
      env: {'ONEDNN_MAX_CPU_ISA': limit, 'CK_RUN_CASE': 'two-threads'})
  endforeach
endif

foreach name, source : {'cpu-device': 'test_cpu_device.c', 'kernel-check': 'test_check.c',
                        'sampling': 'test_sampling.c'}
  test(name, executable(source.split('.')[0], source,
      dependencies: [kernel_check, cpu_kernels, onednn, test_support]),
    suite: 'kernels', timeout: 600)
endforeach
