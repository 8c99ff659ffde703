project('layerspan', 'c', 'cpp', version: '0.1.0', meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'cpp_std=c++17', 'buildtype=release', 'warning_level=2',
                    'b_ndebug=false'])

add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wvla', '-Wno-missing-field-initializers',
  language: 'c')

cc = meson.get_compiler('c')
root = include_directories('.')
libm = cc.find_library('m')
threads = dependency('threads')
jansson = dependency('jansson', include_type: 'system')

# Each folder defines a dependency of its own name. Later folders may use earlier ones only.
subdir('base')
subdir('kernels')
subdir('partition')
subdir('runtime')
subdir('tests')
