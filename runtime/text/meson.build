text = declare_dependency(
  link_with: static_library('text',
    'abbreviations.c', 'assembly.c', 'characters.c', 'chat.c', 'chat_read.c', 'clauses.c',
    'directions.c', 'directions_read.c', 'document.c', 'language_descriptions.c',
    'language_names.c', 'language_tags.c', 'languages.c', 'long_text.c', 'loops.c', 'outline.c',
    'sentences.c', 'stops.c', 'unreadable.c',
    dependencies: [tokenizer, icu, threads]),
  dependencies: [tokenizer, icu])
