foreach name : ['placement', 'plan', 'refusals', 'text']
  test('cli ' + name, python, args: ['-B', files('test_@0@.py'.format(name))], depends: layerspan,
    env: {'LAYERSPAN': layerspan.full_path()}, timeout: 600)
endforeach
if build_cudasim
  foreach name : ['gpus', 'links']
    test('cli ' + name, python, args: ['-B', files('test_@0@.py'.format(name))], suite: 'sim',
      timeout: 900, depends: [layerspan, cudasim_module],
      env: {'LAYERSPAN': layerspan.full_path(), 'LAYERSPAN_CUDA_MODULE': cudasim_module.full_path()})
  endforeach
endif
