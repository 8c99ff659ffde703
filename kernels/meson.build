subdir('cpu')
subdir('cuda')
subdir('check')

kernels = declare_dependency(
  link_with: static_library('module', 'module.c', dependencies: [base, cc.find_library('dl')]),
  dependencies: [get_variable('cpu_kernels', disabler()), cuda_sizes])
