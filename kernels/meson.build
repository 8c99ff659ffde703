subdir('cpu')
subdir('cuda')
subdir('check')

kernels = declare_dependency(
  link_with: static_library('module', 'module.c', dependencies: [base, cc.find_library('dl')]),
  dependencies: [cpu_kernels, cuda_sizes])
