cli_dependencies = [engine, server]
cli = declare_dependency(
  link_with: static_library('cli',
    'arguments.c', 'bench.c', 'bench_report.c', 'bench_round.c', 'bench_work.c', 'console.c',
    'doctor.c', 'file_facts.c', 'file_finish.c', 'file_job.c', 'file_resume.c', 'file_scan.c', 'filter.c',
    'finetune.c', 'generate.c', 'input.c', 'interrupt.c', 'job_settings.c', 'job_state.c', 'json_text.c',
    'launch.c', 'unbind.c',
    'lines.c', 'loaded.c', 'meter.c', 'original_flags.c', 'outcome.c', 'output.c', 'plan.c',
    'serve.c', 'source.c', 'tokenize.c', 'trace_guard.c', 'train_data.c', 'train_file.c',
    'train_meter.c',
    'train_record.c', 'train_table.c', 'window.c',
    dependencies: cli_dependencies),
  dependencies: cli_dependencies)
