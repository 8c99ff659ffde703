report = declare_dependency(
  link_with: static_library('report', 'device_map.c', 'facts.c', 'json.c', 'modules.c', 'page.c',
    'phrase.c', 'save.c', 'summary.c', 'svg.c', 'text.c', 'view.c', 'view_model.c',
    'view_table.c', 'view_training.c', dependencies: plan),
  dependencies: plan)
