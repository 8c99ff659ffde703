openmp = dependency('openmp', language: 'c')

# The kernels are compiled once for each instruction set; choose.c picks one when a device opens.
cpu_instruction_sets = {'cpu_baseline_kernels': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mf16c']
  avx512 = avx2 + ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl']
  cpu_instruction_sets += {
    'cpu_avx2_kernels': avx2,
    'cpu_avx2_vnni_kernels': avx2 + ['-mavxvnni'],
    'cpu_avx512_kernels': avx512,
    'cpu_avx512_vnni_kernels': avx512 + ['-mavx512vnni'],
    'cpu_avx512_bf16_kernels': avx512 + ['-mavx512vnni', '-mavx512bf16'],
  }
endif
# No fuzzer runs them, and clang would take minutes to instrument each.
cpu_variants = []
foreach table, flags : cpu_instruction_sets
  cpu_variants += static_library(table, 'kernels.c', 'train_kernels.c', dependencies: base,
    c_args: flags + ['-DKERNEL_TABLE=' + table, '-DTRAIN_TABLE=' + table + '_train',
      '-ffp-contract=fast'] + (get_option('fuzz') ? ['-fno-sanitize=all', '-O0', '-g0'] : []))
endforeach

cpu_kernels_lib = static_library('cpu_kernels',
  'choose.c', 'device.c', 'linear.c', 'sizes.c', 'stand_ins.c', 'team.c', 'train.c', 'train_sizes.c',
  link_with: cpu_variants, dependencies: [base, openmp])
cpu_kernels = declare_dependency(link_with: cpu_kernels_lib, dependencies: base)
