project('layerspan', 'c', 'cpp', version: '0.2.0', license: 'Apache-2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'cpp_std=c++17', 'buildtype=release', 'warning_level=2',
                    'b_ndebug=false'])

add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wvla', '-Wno-missing-field-initializers',
  language: 'c')

if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: ['c', 'cpp'])
endif

cc = meson.get_compiler('c')
root = include_directories('.')
libm = cc.find_library('m')
threads = dependency('threads')
jansson = dependency('jansson', include_type: 'system')

build_tests = (get_option('tests') or get_option('cudasim').enabled() or
  get_option('b_sanitize') != 'none')
wheel = get_option('wheel')

# A module works only with the version that it was built with.
modules_folder = 'layerspan-' + meson.project_version()
modules_dir = get_option('libdir') / modules_folder
if wheel
  interpreter = import('python').find_installation()
  package_dir = interpreter.get_install_dir(pure: false) / 'layerspan'
endif

# Each folder defines a dependency of its own name. Later folders may use earlier ones only.
subdir('base')
subdir('kernels')
subdir('partition')
subdir('runtime')

# Programs hold the library's code themselves, so they run from any prefix without ldconfig.
programs_dir = wheel ? package_dir : get_option('bindir')
layerspan = executable('layerspan', 'runtime/cli/main.c', dependencies: cli,
  link_language: 'cpp', install: true, install_dir: programs_dir)
nllb_batch = executable('nllb-batch', 'runtime/cli/nllb_batch.c', dependencies: cli,
  link_language: 'cpp', install: true, install_dir: programs_dir)
nllb_serve = executable('nllb-serve', 'runtime/cli/nllb_serve.c', dependencies: cli,
  link_language: 'cpp', install: true, install_dir: programs_dir)

# The library and the modules are defined here so that they land beside the programs.
cuda_module = []
if build_cuda
  cuda_module = shared_module('layerspan-cuda', cuda_host_sources, cuda_objects, name_prefix: '',
    dependencies: [base, cuda_headers, cuda_libraries], link_language: 'cpp',
    link_args: cuda_link_args, link_depends: cuda_exports,
    install: true, install_dir: wheel ? package_dir : modules_dir,
    build_rpath: ':'.join(cuda_library_dirs), install_rpath: ':'.join(cuda_library_dirs))
endif

mpi_module = []
if mpi.found()
  mpi_module = shared_module('layerspan-mpi', mpi_sources, name_prefix: '', dependencies: [base, mpi],
    install: true, install_dir: wheel ? package_dir : modules_dir)
endif

if not wheel
  # Raise soversion, and the name in exports.map, when built programs would no longer work.
  exports = meson.current_source_dir() / 'runtime/include/exports.map'
  liblayerspan = shared_library('layerspan', link_whole: engine_lib,
    dependencies: engine_dependencies, link_language: 'cpp',
    link_args: '-Wl,-z,nodelete,--version-script=' + exports, link_depends: exports,
    version: meson.project_version(), soversion: '0', install: true)
  install_headers('runtime/include/layerspan.h')
  import('pkgconfig').generate(name: 'layerspan', libraries: ['-L${libdir}', '-llayerspan'],
    description: 'Runs a transformer across the devices at hand')
  subdir('packaging')
endif

if build_tests
  subdir('tests/cudasim')
  cudasim_module = []
  if build_cudasim
    cudasim_module = shared_module('layerspan-cudasim', cuda_host_sources, name_prefix: '',
      dependencies: cudasim, link_language: 'cpp', link_args: cuda_link_args,
      link_depends: cuda_exports)
  endif
  subdir('bench')
  subdir('tests')
endif
