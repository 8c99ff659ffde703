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
