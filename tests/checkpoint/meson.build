file_builder = static_library('file_builder', 'builder.c', dependencies: [checkpoint, test_scratch])
foreach name : ['formats', 'bad_files']
  test(name, executable('test_' + name, 'test_' + name + '.c', link_with: file_builder,
    c_args: '-DDATA="@0@"'.format(meson.current_source_dir() / 'data'),
    dependencies: [checkpoint, test_scratch]), suite: 'checkpoint', timeout: 300)
endforeach
