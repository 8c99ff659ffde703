fault_link_args = run_command('sed', '-En', 's/^WRAP(_AS)?\\((\\w+),.*/-Wl,--wrap=\\2/p',
  files('calls.c'), check: true).stdout().split()

# At fixed addresses, so that a stack names the same call in every run. LeakSanitizer needs no
# instrumented code, so leaks count in every build.
faulty_layerspan = executable('layerspan-faulty', '../../runtime/cli/main.c', 'calls.c', 'inject.c',
  dependencies: cli, link_language: 'cpp', export_dynamic: true,
  link_args: fault_link_args + ['-no-pie'] + (sanitized ? [] : ['-fsanitize=leak']))
faulty_nllb_batch = executable('nllb-batch-faulty', '../../runtime/cli/nllb_batch.c',
  objects: faulty_layerspan.extract_objects('calls.c', 'inject.c'), dependencies: cli,
  link_language: 'cpp', link_args: fault_link_args + ['-no-pie'] + (sanitized ? [] : ['-fsanitize=leak']))
fault_environment = {'LAYERSPAN': faulty_layerspan.full_path(),
  'FAULT_SWEEP': sanitized ? 'sample' : 'sites'}

foreach name : [
  'commands',
  'engine',
  'hub',
  'inference',
  'text',
  'server',
  'training',
]
  test('faults ' + name, python, args: ['-B', files('test_@0@.py'.format(name))], suite: 'faults',
    depends: [faulty_layerspan, faulty_nllb_batch], env: fault_environment, timeout: 1800)
endforeach

if build_cudasim
  # The simulated module's own host calls can fail too. The stand-ins make their memory with these two.
  module_fault_args = []
  foreach flag : fault_link_args
    module_fault_args += flag.split('=')[1] in ['mmap64', 'pwrite64'] ? [] : flag
  endforeach
  faulty_module = shared_module('faulty-cudasim', cuda_host_sources, dependencies: cudasim,
    link_language: 'cpp', link_args: [cuda_link_args, module_fault_args, '-Wl,-z,undefs'])
  test('faults gpus', python, args: ['-B', files('test_gpus.py')], suite: ['faults', 'sim'],
    depends: [faulty_layerspan, faulty_module, cudasim_module], timeout: 1800,
    env: fault_environment + {'LAYERSPAN_CUDA_MODULE': cudasim_module.full_path(),
      'FAULTY_CUDA_MODULE': faulty_module.full_path()})
endif
