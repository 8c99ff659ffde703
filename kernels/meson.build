subdir('cpu')
subdir('cuda')
subdir('check')
