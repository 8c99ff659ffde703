fault_link_args = run_command('sed', '-En', 's/^WRAP(_AS)?\\((\\w+),.*/-Wl,--wrap=\\2/p',
  files('calls.c'), check: true).stdout().split()

# At fixed addresses, so that a stack names the same call in every run. LeakSanitizer needs no
# instrumented code, so leaks count in every build.
faulty_layerspan = executable('layerspan-faulty', '../../runtime/cli/main.c', 'calls.c', 'inject.c',
  dependencies: cli, link_language: 'cpp', export_dynamic: true,
  link_args: fault_link_args + ['-no-pie'] + (sanitized ? [] : ['-fsanitize=leak']))
fault_environment = {'LAYERSPAN': faulty_layerspan.full_path(),
  'FAULT_SWEEP': sanitized ? 'sample' : 'sites'}

foreach name : [
  'hub',
  'inference',
]
  test('faults ' + name, python, args: ['-B', files('test_@0@.py'.format(name))], suite: 'faults',
    depends: faulty_layerspan, env: fault_environment, timeout: 1800)
endforeach
