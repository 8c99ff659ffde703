icu = dependency('icu-uc', include_type: 'system')
# Not through pkg-config: on Debian 13 that asks for protobuf's headers, which are not needed.
sentencepiece = meson.get_compiler('cpp').find_library('sentencepiece',
  has_headers: 'sentencepiece_processor.h')
resolv = cc.find_library('resolv') # for base64

tokenizer = declare_dependency(
  link_with: static_library('tokenizer',
    'added_tokens.c', 'bpe.c', 'breaks.c', 'byte_level.c', 'charsmap.c', 'classes.c',
    'components.c', 'decode.c', 'encode.c', 'normalize.c', 'post_processor.c',
    'protobuf.c', 'punctuation.c',
    'icu.c', 'json_cursor.c', 'metaspace.c', 'model_proto.c', 'open.c', 'sentencepiece.c',
    'sentencepiece_shim.cc', 'sources.c', 'specials.c', 'text.c', 'tokenizer.c',
    'tokenizer_json.c', 'unigram.c', 'unigram_pipeline.c', 'vocabulary.c', 'words.c',
    dependencies: [hub, icu, resolv, sentencepiece]),
  dependencies: hub)
