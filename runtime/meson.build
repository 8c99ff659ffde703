subdir('hub')
subdir('checkpoint')
subdir('tokenizer')
subdir('transport')
