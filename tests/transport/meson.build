traffic = static_library('traffic', 'traffic.c', dependencies: base)
test_transport = executable('test_transport', 'test_transport.c', link_with: traffic,
  dependencies: [test_support, transport])
test_peers = executable('test_peers', 'test_peers.c', link_with: traffic,
  dependencies: [test_support, transport])

test('transport-cpu', test_transport, env: {'CK_RUN_CASE': 'cpu'}, timeout: 300)
if build_cudasim
  simulated = {'LAYERSPAN_CUDA_MODULE': cudasim_module.full_path(), 'TRANSPORT_MANY_SEEDS': '1'}
  runs = {
    'transport-local': [test_transport, {'CK_RUN_CASE': 'local'}],
    'transport-nccl': [test_transport, {'CK_RUN_CASE': 'nccl'}],
    'transport-nccl-one-gpu': [test_transport, {'CK_RUN_CASE': 'nccl', 'CUDASIM_GPUS': '1'}],
    'transport-faults': [test_transport, {'CK_RUN_CASE': 'faults'}],
    'transport-peers': [test_peers, {'PEERS_AS_THREADS': '1'}],
  }
  foreach name, run : runs
    test(name, run[0], env: simulated + run[1], depends: cudasim_module, suite: 'sim', timeout: 300)
  endforeach
endif

# Here MPI has one rank, which sends to itself and opens no socket. tests/hosts has several.
if mpi.found()
  beside_tests = shared_module('layerspan-mpi', mpi_sources, name_prefix: '', dependencies: [base, mpi])
  alone = mpi_environment + {'OMPI_MCA_ess_singleton_isolated': '1', 'OMPI_MCA_pml': 'ob1',
    'OMPI_MCA_btl': 'self', 'OMPI_MCA_oob_tcp_if_include': 'lo'}
  # Lone ranks all take the same session folder, and each removes it as it ends.
  sessions = meson.current_build_dir() / 'sessions'
  test('transport-mpi', test_transport, depends: beside_tests, timeout: 300,
    env: alone + {'CK_RUN_CASE': 'mpi', 'OMPI_MCA_orte_tmpdir_base': sessions + '-cpu'})
  if build_cudasim
    test('transport-mpi-gpus', test_transport, suite: 'sim', depends: [beside_tests, cudasim_module],
      env: alone + {'CK_RUN_CASE': 'mpi-gpus', 'OMPI_MCA_orte_tmpdir_base': sessions + '-gpus',
        'LAYERSPAN_CUDA_MODULE': cudasim_module.full_path()}, timeout: 300)
  endif
endif
