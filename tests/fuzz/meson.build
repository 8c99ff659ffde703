# Each has NAME.c, a corpus/NAME folder, and perhaps NAME.dict.
fuzz_targets = {
  'config_file': engine,
  'job_files': cli,
  'http': [engine, server, declare_dependency(
    link_args: ['-Wl,--wrap=MHD_start_daemon', '-Wl,--wrap=layerspan_jobs_start'])],
  'training_data': cli,
  'training_state': engine,
  'model_config': [checkpoint, schedule, cuda_sizes],
  'pickle': checkpoint,
  'safetensors': checkpoint,
  'document': text,
  'tokenizer': text,
}

fuzzing = get_option('fuzz')
fuzz_support = static_library('fuzz_support', 'fuzz.c', fuzzing ? [] : 'replay.c',
  include_directories: root)
foreach name, dependencies : fuzz_targets
  target = executable('fuzz-' + name, name + '.c', link_whole: fuzz_support,
    c_args: '-DFIXTURES="@0@"'.format(meson.project_source_root() / 'tests/fixtures'),
    include_directories: root, dependencies: dependencies, link_language: 'cpp',
    link_args: fuzzing ? '-fsanitize=fuzzer' : [])
  if not fuzzing
    test('corpus ' + name, target, args: meson.current_source_dir() / 'corpus' / name / '*',
      suite: 'fuzz', timeout: 600, env: {'HF_HUB_OFFLINE': '1', 'CUDA_VISIBLE_DEVICES': ''})
  endif
endforeach
