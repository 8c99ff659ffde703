plan = declare_dependency(
  link_with: static_library('plan', 'budget.c', 'machine.c', 'plan.c', 'plan_report.c',
    dependencies: [schedule, tokenizer, kernels]),
  dependencies: [schedule, tokenizer, kernels])
