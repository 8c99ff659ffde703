python_environment = {'PYTHONPATH': python_path, 'CUDA_VISIBLE_DEVICES': '', 'HF_HUB_OFFLINE': '1'}
if get_option('b_sanitize').contains('address')
  # The interpreter is not sanitized itself, and frees little at exit.
  preloaded = []
  foreach name : ['libasan.so', 'libstdc++.so']
    preloaded += run_command(cc.cmd_array(), '-print-file-name=' + name, check: true).stdout().strip()
  endforeach
  python_environment += {'LD_PRELOAD': ':'.join(preloaded), 'ASAN_OPTIONS': 'detect_leaks=0',
    'PYTHONMALLOC': 'malloc'}
endif
foreach name : ['calls', 'lifetimes', 'interrupts']
  test('python ' + name, interpreter, args: ['-B', files('test_@0@.py'.format(name))],
    depends: python_module, env: python_environment, timeout: 600)
endforeach
if build_cudasim
  test('python losses, simulated', interpreter, suite: 'sim', timeout: 900,
    args: ['-B', files('../cli/test_losses.py'), 'Binding'], depends: [python_module, cudasim_module],
    env: python_environment + {'CUDA_VISIBLE_DEVICES': '0,1',
      'LAYERSPAN_CUDA_MODULE': cudasim_module.full_path()})
endif
