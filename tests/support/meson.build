check = dependency('check', include_type: 'system')
test_support = declare_dependency(
  link_with: static_library('test_support', 'test.c', dependencies: [base, check]),
  compile_args: '-DFIXTURES="@0@"'.format(meson.project_source_root() / 'tests/fixtures'),
  dependencies: [base, check])
