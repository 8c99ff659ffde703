plan = declare_dependency(
  link_with: static_library('plan', 'advice.c', 'assess.c', 'batch.c', 'budget.c', 'cluster.c',
    'context.c', 'cut.c', 'deal.c', 'given.c', 'grouping.c', 'machine.c', 'machine_places.c',
    'offers.c', 'plan.c', 'replica.c', 'site.c', 'table_plan.c', 'table_search.c', 'train_advice.c',
    'train_assess.c', 'train_cut.c', 'train_limits.c', 'train_lineup.c', 'train_plan.c',
    'train_prices.c', 'train_seat.c', 'train_site.c', 'twins.c', 'verdict.c',
    dependencies: [schedule, tape, tokenizer, ranks]),
  dependencies: [schedule, tape, tokenizer, ranks])
