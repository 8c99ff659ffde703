test_scratch = declare_dependency(
  link_with: static_library('test_scratch', 'scratch.c', dependencies: test_support),
  dependencies: test_support)

mock_hub = static_library('mock_hub', 'mock_hub.c', dependencies: [hub, test_scratch])
foreach name : ['repository', 'download']
  test(name, executable('test_' + name, 'test_' + name + '.c', link_with: mock_hub,
    dependencies: [hub, test_scratch]), suite: 'hub', timeout: 300)
endforeach
