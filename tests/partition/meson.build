test('partition', executable('test_search', 'test_search.c', dependencies: [partition, test_support]), timeout: 300)
