server_sources = files(
  'buffer.c',
  'connections.c',
  'form.c',
  'guards.c',
  'listener.c',
  'metrics.c',
  'model.c',
  'openai.c',
  'openai_chat.c',
  'openai_choice.c',
  'openai_keys.c',
  'openai_models.c',
  'openai_request.c',
  'parameters.c',
  'queue.c',
  'reply.c',
  'request.c',
  'response.c',
  'routes.c',
  'server.c',
  'settings.c',
  'status.c',
  'tally.c',
  'translate.c',
  'work.c',
)
subdir('page')
server_sources += page_sources
server_dependencies = [
  dependency('icu-uc', include_type: 'system'),
  dependency('libcrypto', include_type: 'system'),
  dependency('libmicrohttpd', version: '>=0.9.75', include_type: 'system'),
  base,
  jansson,
  libm,
  threads,
]
server = declare_dependency(
  link_with: static_library('server', server_sources, include_directories: root,
    dependencies: server_dependencies),
  dependencies: server_dependencies)
