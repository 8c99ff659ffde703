# The reference is linked in because `layerspan doctor` runs these checks too.
kernel_check_lib = static_library('kernel_check',
  'attention.c', 'cases.c', 'linear.c', 'select.c', 'trial.c', 'values.c',
  '../../tests/reference/attention.c', '../../tests/reference/linear.c',
  '../../tests/reference/select.c',
  dependencies: base)
kernel_check = declare_dependency(link_with: kernel_check_lib, dependencies: base)
