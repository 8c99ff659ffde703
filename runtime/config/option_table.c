#include "runtime/config/options.h"

#include "partition/topology.h"

#define RUNS "translate generate"
#define PLANS "plan " RUNS
#define READS "tokenize " RUNS
#define ALL "tokenize doctor " PLANS

enum { MOST_TOKENS = 1 << 20 };

const OptionSpec option_table[OPTION_COUNT] = {
    [OPTION_CONFIG] = {"config", 'c', NULL, VALUE_TEXT, "FILE", 0, 0, ALL,
                       "a deployment file; flags override it"},
    [OPTION_MODEL] = {"model", 'm', "model", VALUE_TEXT, "MODEL", 0, 0, "tokenize " PLANS,
                      "a folder or a hub id"},
    [OPTION_INPUT] = {"input", 'i', NULL, VALUE_TEXT, "FILE", 0, 0, READS,
                      "UTF-8 text to read; default: the arguments, else standard input"},
    [OPTION_OUTPUT] = {"output", 'o', NULL, VALUE_TEXT, "FILE", 0, 0, "tokenize " PLANS,
                       "where to write; default: standard output"},
    [OPTION_FROM] = {"from", 0, "from", VALUE_TEXT, "LANGUAGE", 0, 0, "tokenize " PLANS,
                     "the input's language code, such as eng_Latn"},
    [OPTION_TO] = {"to", 0, "to", VALUE_TEXT, "LANGUAGE", 0, 0, PLANS,
                   "the output's language code, such as fra_Latn"},
    [OPTION_WHOLE] = {"whole", 0, NULL, VALUE_FLAG, NULL, 0, 0, READS,
                      "the whole input is one text"},
    [OPTION_RAW] = {"raw", 0, "raw", VALUE_FLAG, NULL, 0, 0, READS,
                    "send every line to the model as it is, blank ones too"},
    [OPTION_JSON] = {"json", 0, NULL, VALUE_FLAG, NULL, 0, 0, ALL, "machine-readable output"},
    [OPTION_DEVICES] = {"devices", 0, "devices", VALUE_DEVICES, "LIST", 0, 0, "doctor " PLANS,
                        "such as cuda:0=8GiB,cuda:1 or cpu; default: every GPU, else the CPU"},
    [OPTION_STAGES] = {"stages", 0, "stages", VALUE_WHOLE, "N", 1, MAX_STAGES, PLANS,
                       "pipeline stages; default: the planner chooses"},
    [OPTION_DTYPE] = {"dtype", 0, "dtype", VALUE_CHOICE, "f32|f16|bf16", 0, 0, "doctor " PLANS,
                      "default: f16 on GPUs, f32 on the CPU"},
    [OPTION_THREADS] = {"threads", 0, "threads", VALUE_WHOLE, "N", 1, MAX_THREADS, "doctor " PLANS,
                        "compute threads of all CPU stages together; default: one per core"},
    [OPTION_TRANSPORT] = {"transport", 0, "transport", VALUE_CHOICE, "auto|nccl|local", 0, 0,
                          "doctor " PLANS,
                          "between GPU stages: nccl even within one GPU, or local for host copies"},
    [OPTION_RANDOM_WEIGHTS] = {"random-weights", 0, "random_weights", VALUE_FLAG, NULL, 0, 0, PLANS,
                               "seeded weights in the model's shape, for timing and memory checks"},
    [OPTION_BEAMS] = {"beams", 0, "decoding.beams", VALUE_WHOLE, "N", 1, MAX_BEAMS, PLANS,
                      "beam width; 1 is greedy"},
    [OPTION_MAX_NEW_TOKENS] = {"max-new-tokens", 0, "decoding.max_new_tokens", VALUE_WHOLE, "N", 1,
                               MOST_TOKENS, PLANS, "the longest output"},
    [OPTION_MIN_NEW_TOKENS] = {"min-new-tokens", 0, "decoding.min_new_tokens", VALUE_WHOLE, "N", 0,
                               MOST_TOKENS, PLANS, "tokens before the output may end"},
    [OPTION_LENGTH_PENALTY] = {"length-penalty", 0, "decoding.length_penalty", VALUE_REAL, "X", -10,
                               10, PLANS, "a beam's score is divided by its length to this power"},
    [OPTION_EARLY_STOPPING] = {"early-stopping", 0, "decoding.early_stopping", VALUE_CHOICE,
                               "false|true|never", 0, 0, PLANS, "when beam search stops looking"},
    [OPTION_NO_REPEAT_NGRAM] = {"no-repeat-ngram", 0, "decoding.no_repeat_ngram", VALUE_WHOLE, "N",
                                0, MOST_TOKENS, PLANS, "forbid repeating any run of N tokens"},
    [OPTION_REPETITION_PENALTY] = {"repetition-penalty", 0, "decoding.repetition_penalty",
                                   VALUE_REAL, "X", 0.01, 100, PLANS,
                                   "above 1, discourages tokens that have appeared"},
    [OPTION_TEMPERATURE] = {"temperature", 0, "decoding.temperature", VALUE_REAL, "X", 0, 100,
                            PLANS, "sample at this temperature; 0 turns sampling off"},
    [OPTION_TOP_K] = {"top-k", 0, "decoding.top_k", VALUE_WHOLE, "N", 0, 1 << 30, PLANS,
                      "sample among the N likeliest tokens; 0 means all"},
    [OPTION_TOP_P] = {"top-p", 0, "decoding.top_p", VALUE_REAL, "X", 0, 1, PLANS,
                      "sample among the likeliest tokens that hold this probability"},
    [OPTION_SEED] = {"seed", 0, "decoding.seed", VALUE_WHOLE, "N", 0, 9007199254740991.0, PLANS,
                     "makes sampling repeatable; default: a fresh one"},
    [OPTION_FULL] = {"full", 0, NULL, VALUE_FLAG, NULL, 0, 0, "doctor",
                     "also check every kernel variant at real sizes"},
    /* Part of a deployment file, though no command listens yet. */
    [OPTION_HOST] = {"host", 0, "server.host", VALUE_TEXT, "ADDRESS", 0, 0, "",
                     "the address to listen on"},
    [OPTION_PORT] = {"port", 0, "server.port", VALUE_WHOLE, "N", 0, 65535, "",
                     "the port to listen on"},
};
