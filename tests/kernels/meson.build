kernel_runner = declare_dependency(
  link_with: static_library('kernel_runner', 'runner.c',
    dependencies: [kernel_check, test_support]),
  dependencies: [kernel_check, test_support])
