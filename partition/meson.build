hwloc = dependency('hwloc', version: '>=2.5', include_type: 'system')
libconfig = dependency('libconfig', include_type: 'system')

# The compiler does not list an .incbin file as a dependency, so its digest goes into the command.
cards_file = meson.project_source_root() / 'configs/devices/cards.cfg'
cards_digest = import('fs').hash(cards_file, 'sha1')
configure_file(input: cards_file, output: 'cards.cfg', configuration: {'': ''}) # to notice changes

partition = declare_dependency(
  link_with: static_library('partition', 'cards.c', 'links.c', 'quotas.c', 'rates.c',
    'rates_probe.c', 'search.c',
    'order.c', 'split.c', 'topology.c',
    c_args: ['-DCARDS_FILE="@0@"'.format(cards_file), '-DCARDS_DIGEST=' + cards_digest],
    dependencies: [base, hwloc, libconfig]),
  dependencies: base)
