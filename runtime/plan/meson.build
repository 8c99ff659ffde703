plan = declare_dependency(
  link_with: static_library('plan', 'advice.c', 'assess.c', 'batch.c', 'budget.c', 'cut.c',
    'given.c', 'grouping.c', 'machine.c', 'plan.c', 'plan_report.c', 'replica.c', 'site.c', 'verdict.c',
    dependencies: [schedule, tokenizer, kernels]),
  dependencies: [schedule, tokenizer, kernels])
