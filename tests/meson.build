sanitized = get_option('b_sanitize') != 'none' # slow, so some tests do less

# Open MPI's own threads leak.
mpi_environment = {'LSAN_OPTIONS': 'print_suppressions=0:suppressions=' +
  meson.current_source_dir() / 'hosts/leaks.txt'}

subdir('support')
subdir('cudasim/checks')
subdir('kernels')
subdir('cuda')
subdir('hub')
subdir('checkpoint')
subdir('tokenizer')
subdir('text')
subdir('transport')
subdir('partition')
subdir('tape')
subdir('decode')
subdir('schedule')
subdir('plan')
subdir('execute')
subdir('saving')
subdir('engine')
subdir('train')

python = find_program('python3')
subdir('cli')
subdir('server')
if mpi.found()
  subdir('hosts')
endif
subdir('faults')
subdir('fuzz')
subdir('page')
subdir('bench')
subdir('library')
if build_python
  subdir('python')
endif
test('layering', python, args: files('test_layering.py'))
subdir('cudasim/mutants')

# Tests run side by side, and OpenMP threads that spin for a busy core would slow them all.
add_test_setup('default', is_default: true,
  env: {'OMP_WAIT_POLICY': 'passive', 'XDG_CACHE_HOME': meson.current_build_dir() / 'cache'})
