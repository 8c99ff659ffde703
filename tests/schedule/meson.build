test('schedule', executable('test_scheduler', 'test_scheduler.c', dependencies: [schedule, test_support]), timeout: 300)
