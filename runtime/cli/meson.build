cli_sources = files('arguments.c', 'console.c', 'doctor.c', 'filter.c', 'generate.c', 'input.c',
  'main.c', 'output.c', 'plan.c', 'tokenize.c', 'trace_path.c')
