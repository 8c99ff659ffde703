model = declare_dependency(
  link_with: static_library('model', 'cost.c', 'description.c', 'layers.c', 'layout.c', 'program.c', 'step.c',
    'families/fairseq.c', 'families/family.c', 'families/gpt2.c', dependencies: base),
  dependencies: base)
