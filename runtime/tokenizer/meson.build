icu = dependency('icu-uc', include_type: 'system')
sentencepiece = dependency('sentencepiece', include_type: 'system')
resolv = cc.find_library('resolv') # for base64

tokenizer = declare_dependency(
  link_with: static_library('tokenizer',
    'added_tokens.c', 'bpe.c', 'byte_level.c', 'charsmap.c', 'classes.c', 'components.c',
    'json_cursor.c', 'metaspace.c', 'model_proto.c', 'open.c', 'sentencepiece.c',
    'sentencepiece_shim.cc', 'sources.c', 'specials.c', 'text.c', 'tokenizer.c',
    'tokenizer_json.c', 'vocabulary.c',
    dependencies: [hub, icu, resolv, sentencepiece]),
  dependencies: hub)
