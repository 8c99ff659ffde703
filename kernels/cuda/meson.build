# Finds the toolkit and compiles the kernels. The modules are linked by the top meson.build.
fs = import('fs')
cuda_host_sources = files('sizes.c', 'choices.c', 'contest.c')
cuda_kernel_sources = files('kernels.cu', 'probe.cu', 'probe_int8.cu', 'weights.cu',
  'norm.cu', 'norm_int8.cu',
  'matmul.cu', 'matmul_few.cu', 'matmul_library.cu', 'matmul_product.cu', 'matmul_tiles.cu',
  'attention.cu', 'attention_short.cu', 'attention_long.cu', 'attention_plain.cu',
  'blend.cu', 'column_sums.cu', 'gather.cu', 'loss.cu', 'matmul_train.cu', 'norm_gradient.cu',
  'optimizer.cu',
  'sequences.cu', 'sequences_gradient.cu',
  'logits.cu', 'logits_rules.cu')
cuda_sources = files('device.cu', 'gpus.cu', 'streams.cu') + cuda_kernel_sources
cuda_exports = files('exports.map')
cuda_link_args = ['-Wl,--no-undefined,-z,nodelete',
  '-Wl,--undefined=layerspan_cuda_backend',
  '-Wl,--undefined=layerspan_nccl_transport',
  '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map']

nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: false)
cuda_headers_found = nvcc.found()
cuda_include_args = []
cuda_library_dirs = []
if nvcc.found()
  # Layouts differ, so nvcc is asked. Debian's names no folder: it uses the compiler's own paths.
  steps = run_command(nvcc, '--dryrun', '-E', '-x', 'cu', '/dev/null', check: false).stderr()
  include_dir = steps.split('#$ INCLUDES="-I')[-1].split('"')[0]
  if steps.contains('#$ INCLUDES="-I') and include_dir != '/usr/include'
    cuda_include_args = ['-isystem', include_dir]
    toolkit = fs.parent(include_dir)
    cuda_library_dirs = [fs.is_dir(toolkit / 'lib64') ? toolkit / 'lib64' : toolkit / 'lib']
  endif
  foreach header : ['cuda_runtime_api.h', 'cublasLt.h', 'nccl.h']
    cuda_headers_found = cuda_headers_found and cc.has_header(header, args: cuda_include_args)
  endforeach
  if cuda_headers_found and not cc.compiles(
      '#include <cuda_runtime_api.h>\n_Static_assert(CUDART_VERSION >= 12000, "");',
      args: cuda_include_args)
    warning('This CUDA toolkit is older than 12, so GPUs are left out')
    cuda_headers_found = false
  endif
endif
cuda_headers = declare_dependency(compile_args: cuda_include_args)

cuda_wanted = get_option('cuda').require(cuda_headers_found,
  error_message: 'nvcc from CUDA 12 on, cuBLAS and NCCL are needed')
build_cuda = cuda_wanted.allowed()
cuda_libraries = [cc.find_library('dl'), cc.find_library('rt')]
foreach name : ['cudart_static', 'cublasLt', 'nccl']
  library = cc.find_library(name, dirs: cuda_library_dirs, required: cuda_wanted)
  build_cuda = build_cuda and library.found()
  cuda_libraries += library
endforeach

cuda_objects = []
if build_cuda
  nvcc_args = ['-std=c++17', '-O3', '-I' + meson.project_source_root(), '-Xfatbin=-compress-all',
    '-Xcompiler=-fPIC,-Wall', '-Xptxas=-warn-lmem-usage,-warn-spills', '-Wno-deprecated-gpu-targets']
  if get_option('werror')
    nvcc_args += ['-Werror=all-warnings', '-Xptxas=-Werror']
  endif

  # "75:90" compiles the source as for sm_75 into code for sm_90.
  known_archs = run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
  newest_arch = 0
  foreach entry : get_option('gpu_archs')
    source_arch = entry.split(':')[0]
    code_arch = entry.split(':')[-1]
    if 'sm_' + source_arch in known_archs and 'sm_' + code_arch in known_archs
      nvcc_args += '-gencode=arch=compute_@0@,code=sm_@1@'.format(source_arch, code_arch)
      newest_arch = source_arch.to_int() > newest_arch ? source_arch.to_int() : newest_arch
    else
      message('This nvcc cannot compile for', entry, 'so it is left out')
    endif
  endforeach
  assert(newest_arch > 0, 'this nvcc knows none of gpu_archs')
  nvcc_args += '-gencode=arch=compute_@0@,code=compute_@0@'.format(newest_arch)

  # Meson's own CUDA language misses changes to headers.
  foreach source : cuda_sources
    cuda_objects += custom_target(input: source, output: '@BASENAME@.cu.o',
      depfile: '@BASENAME@.cu.d',
      command: [nvcc, nvcc_args, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  endforeach
endif

# Linked into the binary itself, so that plans can be made without the toolkit.
cuda_sizes = declare_dependency(
  link_with: static_library('cuda_sizes', 'sizes.c', dependencies: base), dependencies: base)
