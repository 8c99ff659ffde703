# The CUDA module's sources compiled for the CPU, and stand-ins for the libraries that they call.
cudasim_wanted = get_option('cudasim').require(cuda_headers_found,
  error_message: 'the CUDA, cuBLAS and NCCL headers are needed')
openblas = dependency('openblas', include_type: 'system', required: cudasim_wanted)
build_cudasim = openblas.found()

if build_cudasim
  cudasim_kernel_args = ['-DLAYERSPAN_CUDASIM', '-Wno-unknown-pragmas', '-fno-strict-aliasing']
  cudasim_kernel_args += ['-include', meson.current_source_dir() / 'simt/simt.h']
  subdir('simt')
  cudasim_options = ['optimization=2']
  cudasim_dependencies = [base, cuda_headers, openblas]
  cuda_as_cpp = generator(find_program('ln'), output: '@BASENAME@.cpp',
    arguments: ['-sfr', '@INPUT@', '@OUTPUT@'])

  cudasim_standins = static_library('standins', 'cublaslt.cpp', 'cublaslt_handles.cpp',
    'devices.cpp', 'faults.cpp', 'graphs.cpp', 'launch.cpp', 'machine.cpp', 'matmul.cpp',
    'memory.cpp', 'nccl.cpp', 'rendezvous.cpp', 'schedule.cpp', 'streams.cpp', 'traffic.cpp',
    'wire.cpp', dependencies: cudasim_dependencies, override_options: cudasim_options)
  cudasim_product = static_library('product', cuda_host_sources,
    cuda_as_cpp.process(cuda_sources), cpp_args: cudasim_kernel_args,
    dependencies: cudasim_dependencies, override_options: cudasim_options)
  # Archives, so that an object linked before them replaces its namesake.
  cudasim = declare_dependency(link_with: [cudasim_product, simt, cudasim_standins],
    dependencies: cudasim_dependencies)
endif

# The same module, whose kernels also report each load and store. It excludes other sanitizers.
build_traced = build_cudasim and get_option('b_sanitize') == 'none' and cc.get_id() == 'gcc'
if build_traced
  tracing = static_library('tracing', 'simt/tracing.cpp', dependencies: cudasim_dependencies)
  traced_module = shared_module('traced', cuda_host_sources, cuda_as_cpp.process(cuda_sources),
    cpp_args: [cudasim_kernel_args, '-fsanitize=kernel-address', '-fno-sanitize=alignment'],
    link_with: [tracing, simt, cudasim_standins], dependencies: cudasim_dependencies,
    override_options: ['optimization=1'], link_language: 'cpp', link_args: cuda_link_args,
    link_depends: cuda_exports, build_by_default: false)
endif
