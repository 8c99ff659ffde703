foreach name : ['placement', 'plan', 'refusals', 'text']
  test('cli ' + name, python, args: ['-B', files('test_@0@.py'.format(name))], depends: layerspan,
    env: {'LAYERSPAN': layerspan.full_path()}, timeout: 600)
endforeach
test('cli trace', python, args: ['-B', files('test_trace.py'), 'Cpu'], depends: layerspan,
  env: {'LAYERSPAN': layerspan.full_path()}, timeout: 600)
if build_cudasim
  foreach name, classes : {'gpus': [], 'links': [], 'trace': ['Simulated']}
    test('cli ' + name + ', simulated', python, suite: 'sim',
      args: ['-B', files('test_@0@.py'.format(name)), classes],
      timeout: 900, depends: [layerspan, cudasim_module],
      env: {'LAYERSPAN': layerspan.full_path(), 'LAYERSPAN_CUDA_MODULE': cudasim_module.full_path()})
  endforeach
endif
