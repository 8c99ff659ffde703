foreach name : ['adapters', 'chat', 'killed_training',
                'config_files', 'streams',
                'costs', 'device_map', 'directions', 'finetune', 'finetune_data',
                'formats', 'nllb_batch', 'placement',
                'plan', 'progress', 'refusals', 'report', 'resume', 'saved_plans', 'text',
                'ties', 'translation', 'variants']
  test('cli ' + name, python, args: ['-B', files('test_@0@.py'.format(name))],
    depends: [layerspan, nllb_batch], env: {'LAYERSPAN': layerspan.full_path()}, timeout: 600)
endforeach
test('quality scorer', python, args: ['-B', files('test_quality_score.py')], depends: quality_score,
  env: {'LAYERSPAN': layerspan.full_path()}, timeout: 600)
test('cli train_plan', python, depends: layerspan, env: {'LAYERSPAN': layerspan.full_path()},
  args: ['-B', files('test_train_plan.py'), 'Fits', 'Choices', 'Reports', sanitized ? [] : 'Resident'],
  timeout: 600)
if not sanitized
  test('docs fits', python, args: ['-B', files('../../tools/fits_table.py'), '--check'],
    depends: layerspan, env: {'LAYERSPAN': layerspan.full_path()}, timeout: 600)
endif
foreach name : ['bench', 'context', 'trace']
  test('cli ' + name, python, args: ['-B', files('test_@0@.py'.format(name)), 'Cpu'],
    depends: layerspan, env: {'LAYERSPAN': layerspan.full_path()}, timeout: 600)
endforeach
if build_cudasim
  foreach name, classes : {'bench': ['Simulated'], 'context': ['Simulated'],
                           'finetune_gpus': [], 'gpus': [], 'links': [], 'losses': ['Command'],
                           'trace': ['Simulated']}
    test('cli ' + name + ', simulated', python, suite: 'sim',
      args: ['-B', files('test_@0@.py'.format(name)), classes],
      timeout: 900, depends: [layerspan, cudasim_module],
      env: {'LAYERSPAN': layerspan.full_path(), 'LAYERSPAN_CUDA_MODULE': cudasim_module.full_path()})
  endforeach
endif
