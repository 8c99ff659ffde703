execute = declare_dependency(
  link_with: static_library('execute', 'arena.c', 'crew.c', 'deputy.c', 'dispatch.c', 'embedder.c',
    'fabric.c', 'fabric_watch.c', 'lane.c', 'loading.c', 'nccl_group.c', 'pipeline.c', 'relay.c', 'stage.c',
    'timeline.c', 'trace.c', 'weight_binding.c', 'weight_parts.c', 'weight_source.c',
    dependencies: [plan, checkpoint, transport]),
  dependencies: [plan, checkpoint, transport])
