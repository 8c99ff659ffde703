engine_dependencies = [train, report, text, kernel_check,
  dependency('icu-uc', include_type: 'system')]
engine_lib = static_library('engine', 'attempt.c', 'blueprint.c', 'client.c', 'codec.c', 'doctor.c',
  'engine.c', 'feeder.c', 'intake.c', 'job.c', 'public_options.c', 'public_plan.c',
  'public_tokenizer.c', 'reading.c', 'result.c', 'roster.c', 'runner.c', 'statistics.c', 'tally.c',
  'train_blueprint.c', 'warnings.c',
  'fleet.c', 'likeness.c', 'public_ranks.c',
  'lesson.c', 'running_text.c', 'training.c', 'training_run.c',
  c_args: '-DLAYERSPAN_VERSION="@0@"'.format(meson.project_version()),
  dependencies: engine_dependencies)
engine = declare_dependency(link_with: engine_lib, dependencies: engine_dependencies)
