openmp = dependency('openmp', language: 'c')
onednn = cc.find_library('dnnl', has_headers: ['dnnl.h'])

# kernels.c is compiled once for each instruction set; device.c chooses when a device opens.
cpu_instruction_sets = {'cpu_baseline_kernels': []}
if host_machine.cpu_family() == 'x86_64'
  cpu_instruction_sets += {
    'cpu_avx2_kernels': ['-mavx2', '-mfma'],
    'cpu_avx512_kernels': ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl', '-mfma'],
  }
endif
cpu_variants = []
foreach table, flags : cpu_instruction_sets
  cpu_variants += static_library(table, 'kernels.c', dependencies: base,
    c_args: flags + ['-DKERNEL_TABLE=' + table, '-ffp-contract=fast'])
endforeach

cpu_kernels_lib = static_library('cpu_kernels',
  'device.c', 'linear.c', 'onednn.c', 'sizes.c', 'team.c',
  link_with: cpu_variants, dependencies: [base, openmp, onednn])
cpu_kernels = declare_dependency(link_with: cpu_kernels_lib, dependencies: base)
