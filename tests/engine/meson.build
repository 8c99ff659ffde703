engine_tests = {}
foreach name : ['logits', 'fixtures']
  engine_tests += {name: executable('test_' + name, 'test_@0@.c'.format(name), 'fixture.c',
    dependencies: [engine, test_support], link_language: 'cpp')}
endforeach

cpu_placements = {
  'one stage': '--devices cpu --dtype f32',
  'two stages': '--devices cpu,cpu --stages 2 --threads 2 --dtype f32',
  'three stages on two places': '--devices cpu,cpu --stages 3 --threads 2 --dtype f32',
  'two replicas': '--devices cpu,cpu --stages 1 --threads 2 --dtype f32',
  'five stages': '--devices cpu,cpu,cpu,cpu,cpu --stages 5 --threads 5 --dtype f32',
}
foreach title, options : cpu_placements
  foreach name, program : engine_tests
    test(name + ', ' + title, program, env: {'TEST_OPTIONS': options}, timeout: 600)
  endforeach
endforeach

# The fixtures' outputs are screened for near-ties in f16 only, so these compare logits alone.
foreach dtype : ['bf16', 'int8']
  test('logits, two stages in ' + dtype, engine_tests['logits'], timeout: 600,
    env: {'TEST_OPTIONS': '--devices cpu,cpu --stages 2 --threads 4 --dtype ' + dtype})
endforeach

foreach name : ['clients', 'jobs']
  test(name, executable('test_' + name, 'test_@0@.c'.format(name), 'fixture.c',
    dependencies: [engine, test_support], link_language: 'cpp'), timeout: 600)
endforeach

# Each has its options, its simulator settings, and the stride through the fixtures' cases.
gpu_placements = {
  'two GPUs, f32': ['--devices cuda:0,cuda:1 --stages 2 --dtype f32', ['CUDASIM_SEED=1'],
    sanitized ? 100 : 3],
  'two GPUs, f16': ['--devices cuda:0,cuda:1 --stages 2 --dtype f16', ['CUDASIM_SEED=2'],
    sanitized ? 100 : 7],
  'two GPUs, bf16': ['--devices cuda:0,cuda:1 --stages 2 --dtype bf16',
    ['CUDASIM_SEED=3', 'CUDASIM_CAPABILITY=90'], 100],
  'two GPUs, int8': ['--devices cuda:0,cuda:1 --stages 2 --dtype int8', ['CUDASIM_SEED=8'], 100],
  'two GPUs, int8, early starts': ['--devices cuda:0,cuda:1 --stages 2 --dtype int8',
    ['CUDASIM_SEED=9', 'CUDASIM_CAPABILITY=90'], 100],
  'two sm_60 GPUs, f16': ['--devices cuda:0,cuda:1 --stages 2 --dtype f16',
    ['CUDASIM_SEED=10', 'CUDASIM_CAPABILITY=60'], 100],
  'two sm_61 GPUs, int8': ['--devices cuda:0,cuda:1 --stages 2 --dtype int8',
    ['CUDASIM_SEED=11', 'CUDASIM_CAPABILITY=61'], 100],
  'two sm_70 GPUs, f32': ['--devices cuda:0,cuda:1 --stages 2 --dtype f32',
    ['CUDASIM_SEED=12', 'CUDASIM_CAPABILITY=70'], 100],
  'there and back': ['--devices cuda:1,cuda:2,cuda:1 --stages 3 --dtype f32',
    ['CUDASIM_SEED=4'], 100],
  'replicated pipelines': ['--devices cuda:0,cuda:1,cuda:2,cuda:3 --stages 2 --dtype f32',
    ['CUDASIM_SEED=7'], 100],
  'NCCL within one GPU': ['--devices cuda:0 --stages 3 --transport nccl --dtype f32',
    ['CUDASIM_SEED=5'], 100],
  'GPUs and the CPU': ['--devices cuda:0,cpu,cuda:1 --stages 4 --threads 1 --dtype f32',
    ['CUDASIM_SEED=6'], 100],
}
foreach title, placement : build_cudasim ? gpu_placements : {}
  foreach name, program : engine_tests
    test(name + ', ' + title, program, suite: 'sim', depends: cudasim_module, timeout: 900,
      env: placement[1] + ['TEST_OPTIONS=' + placement[0], 'TEST_CASE_STRIDE=@0@'.format(placement[2]),
        'TEST_FIXTURE_STRIDE=@0@'.format(sanitized and title != 'two GPUs, f16' ? 4 : 1),
        'LAYERSPAN_CUDA_MODULE=' + cudasim_module.full_path()])
  endforeach
endforeach

test('smallest plan under load', executable('test_pressure', 'test_pressure.c', 'fixture.c',
  dependencies: [engine, test_support], link_language: 'cpp'),
  env: sanitized ? ['CK_RUN_CASE=short'] : [], priority: 1, timeout: 900)

test_losses = executable('test_losses', 'test_losses.c', 'fixture.c',
  link_args: '-Wl,--wrap=stage_run', dependencies: [engine, test_support], link_language: 'cpp')
test('losses', test_losses, timeout: 600,
  env: {'TEST_OPTIONS': '--threads 8 --dtype f32'})
# GPU 0 leaves its neighbour waiting to receive, and GPU 1 waiting to send.
gpu_losses = {'sender': ['0', 'auto']}
if not sanitized
  gpu_losses += {'receiver': ['1', 'auto'], 'sender without NCCL': ['0', 'local']}
endif
foreach title, run : build_cudasim ? gpu_losses : {}
  test('losses, ' + title, test_losses, suite: 'sim', depends: cudasim_module, timeout: 900,
    env: {'TEST_OPTIONS': '--dtype f32 --context 32 --transport ' + run[1],
      'TEST_DOOMED_GPU': run[0], 'CK_RUN_CASE': 'first',
      'LAYERSPAN_CUDA_MODULE': cudasim_module.full_path()})
endforeach
