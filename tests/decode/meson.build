test('decode', executable('test_generation', 'test_generation.c', dependencies: [decode, test_support]), timeout: 300)
