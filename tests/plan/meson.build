test('plan', executable('test_revision', 'test_revision.c', dependencies: [plan, test_support],
  link_language: 'cpp'))
