model = declare_dependency(
  link_with: static_library('model', 'config_value.c', 'cost.c', 'description.c', 'layers.c',
    'layout.c', 'lowering.c', 'positions.c', 'program.c', 'step.c', 'families/fairseq.c',
    'families/family.c', 'families/gpt2.c', 'families/keys.c', 'families/llama.c', 'families/t5.c',
    dependencies: base),
  dependencies: base)
