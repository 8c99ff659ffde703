/* layerspan: runs a transformer across the devices at hand.
 *
 * Build with `pkg-config --cflags --libs layerspan`. Set options, create an engine from them,
 * create a job for each text, start the jobs together, and wait for each or read it as it grows.
 *
 * Errors. A function that can fail returns false or NULL and fills its LayerspanError, which must
 * not be NULL. The library never prints or exits.
 *
 * Ownership. What a _create function returns is the caller's to _destroy: jobs before their client,
 * and both before their engine. Destroying NULL does nothing. Arguments are not kept, and returned
 * pointers are not the caller's to free, unless a comment says so.
 *
 * Threads. Any number may use an engine, a client, a tokenizer, or options that none is changing.
 * One at a time uses a job, except that any may cancel it meanwhile. Nothing may use an object
 * while it is being destroyed, or in a child process after fork.
 *
 * The process. Signals, the locale, and the caller's affinity and floating-point modes stay as they
 * are. With GPUs there are two effects. A call that plans, loads, destroys an engine or asks for a
 * stage's statistics may change the calling thread's current CUDA device. Opening an NCCL link sets
 * NCCL_RAS_ENABLE, NCCL_SOCKET_IFNAME and NCCL_DEBUG_FILE in the environment, where they are unset.
 */
#ifndef LAYERSPAN_H
#define LAYERSPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The longest text, in bytes, that is tokenized at all. */
#define LAYERSPAN_MAX_TEXT_BYTES ((size_t)1 << 20)

/* The first four are the command's exit statuses. */
typedef enum {
    LAYERSPAN_OK = 0,
    LAYERSPAN_FAILED = 1,  /* something broke while running */
    LAYERSPAN_INVALID = 2, /* bad options, model or input */
    LAYERSPAN_NO_FIT = 3,  /* too little memory */
    LAYERSPAN_CANCELLED = 4,
} LayerspanStatus;

typedef struct {
    LayerspanStatus status;
    char message[1024]; /* one line that names the bad value and the rule */
} LayerspanError;

/* UTF-8, which needs no NUL after it. */
typedef struct {
    const char *data;
    size_t bytes;
} LayerspanText;

/* A turn of a conversation. What looks like a special token in its content is ordinary text. */
typedef struct {
    const char *role; /* "system" (or "developer"), "user" or "assistant" */
    LayerspanText content;
} LayerspanMessage;

/* Told about downloads and loading, on the thread that made the call. A task's last report has
 * done_bytes == total_bytes. Wherever one is taken, it may be NULL, and so may each function. A
 * plan or an engine calls these only while it is being created or rendered. */
typedef struct {
    void (*report)(void *user, const char *task, uint64_t done_bytes, uint64_t total_bytes);
    void *user;
    /* One line about something that went differently but did not fail. */
    void (*note)(void *user, const char *text);
    /* Asked often during a download, and ten times a second while weights load. Once it returns
     * true it must keep doing so, and the call fails with LAYERSPAN_CANCELLED. A later call resumes
     * the download. */
    bool (*cancelled)(void *user);
} LayerspanProgress;

/* Of the library that is running, as MAJOR.MINOR.PATCH. */
const char *layerspan_version(void);

/* Options: named as the command's flags, without the leading dashes, such as "model" or
 * "max-new-tokens". Those that only steer a command, such as "input", have no effect here. */

typedef struct LayerspanOptions LayerspanOptions;

typedef struct {
    const char *name;
    char letter;            /* or 0 */
    const char *value_name; /* NULL for a flag, whose values are "true" and "false" */
    const char *commands;   /* that take it, separated by spaces */
    const char *help;
} LayerspanOptionInfo;

/* False once `index` is past the last option. */
bool layerspan_option_info(size_t index, LayerspanOptionInfo *info);

LayerspanOptions *layerspan_options_create(LayerspanError *error);
void layerspan_options_destroy(LayerspanOptions *options);

/* Checks the value and copies it. Setting "config" reads that file into the options that have no
 * value yet. */
bool layerspan_options_set(LayerspanOptions *options, const char *name, const char *value,
                           LayerspanError *error);

/* NULL if the option has no value, or is a flag that is off. It lasts until that is set again. */
const char *layerspan_options_get(const LayerspanOptions *options, const char *name);

/* Planning and checking. */

typedef struct LayerspanPlan LayerspanPlan;

typedef enum {
    LAYERSPAN_PLAN_TEXT,
    LAYERSPAN_PLAN_COLOUR_TEXT, /* with a terminal's escape sequences */
    LAYERSPAN_PLAN_JSON,
    LAYERSPAN_PLAN_SVG,
    LAYERSPAN_PLAN_CONFIG,     /* replays the plan as the "config" option; not for a cost table */
    LAYERSPAN_PLAN_DEVICE_MAP, /* JSON, for Accelerate */
} LayerspanPlanFormat;

/* Plans the model, which needs no weights, or else the table of the "costs" option. The options
 * must outlive the plan. */
LayerspanPlan *layerspan_plan_create(const LayerspanOptions *options,
                                     const LayerspanProgress *progress, LayerspanError *error);
void layerspan_plan_destroy(LayerspanPlan *plan);

/* UTF-8 that ends with a line feed. The caller frees it with free(). */
char *layerspan_plan_render(const LayerspanPlan *plan, LayerspanPlanFormat format,
                            const LayerspanProgress *progress, LayerspanError *error);

typedef struct {
    const char *subject; /* a device or a link */
    const char *check;
    bool passed;
    const char *detail;
} LayerspanFinding;

/* Checks each device, kernel and link, and goes on after one fails. False only if it cannot start.
 * `report` is called on another thread, while the caller waits. */
bool layerspan_doctor(const LayerspanOptions *options,
                      void (*report)(void *user, const LayerspanFinding *finding), void *user,
                      LayerspanError *error);

/* Tokenizing, without weights. */

typedef struct LayerspanTokenizer LayerspanTokenizer;

LayerspanTokenizer *layerspan_tokenizer_create(const LayerspanOptions *options,
                                               const LayerspanProgress *progress,
                                               LayerspanError *error);
void layerspan_tokenizer_destroy(LayerspanTokenizer *tokenizer);

/* The model's input ids, which the caller frees with free(). */
bool layerspan_tokenize(const LayerspanTokenizer *tokenizer, LayerspanText text, int32_t **ids,
                        size_t *count, LayerspanError *error);
/* The same for a conversation, as layerspan_job_create_chat would send it. */
bool layerspan_tokenize_chat(const LayerspanTokenizer *tokenizer, const LayerspanMessage *messages,
                             size_t message_count, int32_t **ids, size_t *count,
                             LayerspanError *error);

/* Running. An engine is a loaded model with threads of its own, which batch all started jobs. A job
 * takes one text to one result. */

typedef struct LayerspanEngine LayerspanEngine;
typedef struct LayerspanClient LayerspanClient;
typedef struct LayerspanJob LayerspanJob;

/* A translation is made sentence by sentence. It has their tokens one after another, and the mean
 * of their scores, weighted by tokens. */
typedef struct {
    LayerspanText text;    /* a NUL follows it */
    const int32_t *tokens; /* with a forced language code and the end token, without the prompt */
    size_t token_count;
    float score; /* log-probability over token_count to the power of the length penalty */
    bool cut;    /* some of it was ended by the length limit */
    /* One line each on text that may have been lost. They may quote single characters of it. */
    const char *const *warnings;
    size_t warning_count;
} LayerspanResult;

/* Downloads if need be, plans, allocates and loads. A model that only translates needs "from" and
 * "to" where it has a choice, or else "any-languages", which leaves them to clients. With
 * "tokens-only" no tokenizer is read: jobs are made from tokens, and their results have an empty
 * text. */
LayerspanEngine *layerspan_engine_create(const LayerspanOptions *options,
                                         const LayerspanProgress *progress, LayerspanError *error);
/* Destroy its jobs and clients first. */
void layerspan_engine_destroy(LayerspanEngine *engine);

/* Completes the file of the "trace" option, as destroying the engine would, and says whether all of
 * it was written. A failed write never affects jobs. */
bool layerspan_engine_finish_trace(LayerspanEngine *engine, LayerspanError *error);

/* How many started jobs keep the engine busy. The plan's host memory allows for this many. */
size_t layerspan_engine_queue_length(const LayerspanEngine *engine);

/* A device that fails takes its replica with it, and the other replicas take over that one's jobs.
 * False once none is left, or any rank has failed, after which every job fails. */
bool layerspan_engine_check(const LayerspanEngine *engine, LayerspanError *error);

/* From now on, the `note` of `progress`, which is copied, hears once of each loss that the engine
 * survives. It is called on any thread, must be quick and must not call the library. */
void layerspan_engine_note_losses(LayerspanEngine *engine, const LayerspanProgress *progress);

/* The plan that is running, as LAYERSPAN_PLAN_JSON. It lasts as long as the engine. */
const char *layerspan_engine_plan(const LayerspanEngine *engine);

/* Its strings last as long as the engine. */
typedef struct {
    const char *name;   /* the "model" option */
    int32_t vocabulary; /* token ids are below this */
    int positions;      /* the most tokens in an input */
    bool has_encoder;   /* so it answers a text, where others continue it */
    bool translates;    /* so it takes "from" and "to" */
    bool needs_source;  /* to translate; else "from" can be left out */
    bool generates;     /* so it takes a text without translating it; some models do both */
    bool has_chat_template, chats; /* the second if the template is a supported one */
} LayerspanModel;

LayerspanModel layerspan_engine_model(const LayerspanEngine *engine);

typedef struct {
    const char *code;               /* the checkpoint's, such as "zho_Hant" */
    const char *tag;                /* BCP 47, such as "zh-Hant" */
    const char *name, *native_name; /* in English, and in itself where that is known */
    bool right_to_left;
    bool is_source, is_target; /* it can be the value of "from", and of "to" */
} LayerspanLanguage;

/* In the checkpoint's order; none unless the model translates. They last as long as the engine. */
const LayerspanLanguage *layerspan_engine_languages(LayerspanEngine *engine, size_t *count,
                                                    LayerspanError *error);

/* A client is one caller's settings and its share of an engine. Clients that have work take turns,
 * a sentence each, so a long job does not hold up another client's short one. */

/* Called on any thread when a job of the client has ended or, with the "stream" option, may have
 * more to read. It must be quick, must not call the library, and is not called for a job once
 * layerspan_job_destroy has returned. */
typedef struct {
    void (*notify)(void *user);
    void *user;
} LayerspanListener;

/* `options` override the engine's languages, text handling and decoding. It and `listener`, which
 * is copied, may be NULL. Asking for another model or placement, or for more than the plan holds,
 * such as more beams, has the status LAYERSPAN_INVALID. */
LayerspanClient *layerspan_client_create(LayerspanEngine *engine, const LayerspanOptions *options,
                                         const LayerspanListener *listener, LayerspanError *error);
/* Destroy its jobs first. */
void layerspan_client_destroy(LayerspanClient *client);

/* Whether its texts are translated: if the model does nothing else, or else if "from", "to" or
 * "translate" was given. */
bool layerspan_client_translates(const LayerspanClient *client);

/* The checkpoint's codes for the languages that were named or need no naming, or NULL. They last as
 * long as the engine. */
const char *layerspan_client_source(const LayerspanClient *client);
const char *layerspan_client_target(const LayerspanClient *client);

/* Tokenizes a text and checks that the model can take it. Unless "raw" is set, a text to translate
 * is split into sentences, so it can be of any length up to LAYERSPAN_MAX_TEXT_BYTES. */
LayerspanJob *layerspan_job_create_for(LayerspanClient *client, LayerspanText text,
                                       LayerspanError *error);
/* The same for the engine's own client, which has the engine's options. */
LayerspanJob *layerspan_job_create(LayerspanEngine *engine, LayerspanText text,
                                   LayerspanError *error);
/* The assistant's next turn, from a model that chats. The "system" option is the system prompt
 * unless the first message is one. With the "chat" option, a text is a user's only message. */
LayerspanJob *layerspan_job_create_chat(LayerspanClient *client, const LayerspanMessage *messages,
                                        size_t count, LayerspanError *error);
/* A job from the model's input ids, as layerspan_tokenize gives them. They are copied. */
LayerspanJob *layerspan_job_create_from_tokens_for(LayerspanClient *client, const int32_t *ids,
                                                   size_t count, LayerspanError *error);
LayerspanJob *layerspan_job_create_from_tokens(LayerspanEngine *engine, const int32_t *ids,
                                               size_t count, LayerspanError *error);
/* Cancels it if it has not ended, without waiting for the devices. */
void layerspan_job_destroy(LayerspanJob *job);

/* Any thread may call this, even while another waits for the job or reads it. Unless it has ended,
 * it ends now, its listener is told, and waiting or reading fails with LAYERSPAN_CANCELLED. It must
 * still be destroyed. */
void layerspan_job_cancel(LayerspanJob *job);

/* With a seed, a job's number fixes its sample however jobs are batched. A client numbers the jobs
 * it is asked for from 0; this gives one another number before it starts. */
void layerspan_job_set_number(LayerspanJob *job, uint64_t number);

/* Starts jobs of one engine together, so that they can share their first step. NULL entries and
 * jobs that have been started are skipped. */
void layerspan_jobs_start(LayerspanJob *const *jobs, size_t count);

/* Starts the job if need be. The result lasts as long as the job. The status of a failure is
 * LAYERSPAN_INVALID if it lies in the job itself, and LAYERSPAN_FAILED if host memory ran out or
 * the whole engine has stopped, which layerspan_engine_check tells apart. */
const LayerspanResult *layerspan_job_wait(LayerspanJob *job, LayerspanError *error);

typedef struct {
    LayerspanText text; /* whole characters; it lasts until the next read */
    size_t tokens;      /* behind it; 0 if there is nothing new, and then only `last` counts */
    bool last;          /* the job has ended and all of it has been read */
} LayerspanPiece;

/* Starts the job if need be and takes the next part of its result, without waiting. That is a
 * token's worth, which may be no text yet; with beams the whole; in a translation a sentence.
 * Together the parts are the result's text, so the last may have text but no tokens. Fails as
 * layerspan_job_wait does, and that is the end of the job.
 *
 * To stream, give the client the "stream" option and a listener that posts a semaphore. Read until
 * a piece is `last`, and after one without tokens wait on the semaphore, with a timeout if wanted.
 */
bool layerspan_job_read(LayerspanJob *job, LayerspanPiece *piece, LayerspanError *error);

/* Starts jobs of one engine if need be, and returns once one of them has ended. NULL entries are
 * skipped. */
void layerspan_jobs_wait_any(LayerspanJob *const *jobs, size_t count);

/* Statistics. */

typedef struct {
    size_t input_tokens; /* 0 for a blank text, which never reaches the model */
    size_t sentences;    /* the parts that the model takes one by one */
    bool ended;          /* so layerspan_job_wait will not block */
    /* From its start until the model first chose a token, and until its end; 0 until then. */
    double first_token_seconds, seconds;
} LayerspanJobStatistics;

LayerspanJobStatistics layerspan_job_statistics(const LayerspanJob *job);

/* Totals are since loading. Those of steps and stages stay 0 without the "statistics" option. They
 * agree with each other while no job is running. */

typedef struct {
    size_t stage_count;        /* of all replicas */
    size_t planned_host_bytes; /* with the CPU's stages */
    /* Resident, of the whole process, at most and now; 0 if the system does not say. */
    size_t peak_host_bytes, host_bytes;
    size_t running_sentences, waiting_sentences;     /* now */
    uint64_t sentences, input_tokens, output_tokens; /* totals of those that have finished */
    uint64_t chosen_tokens; /* a total that grows with every step, of cancelled jobs too */
    /* Totals of the steps that read one token in every row, so no prompt. A step's time includes
     * the host's turn, and leaves out the part that overlaps the step before it. */
    uint64_t decode_steps;
    double decode_seconds;
} LayerspanEngineStatistics;

LayerspanEngineStatistics layerspan_engine_statistics(const LayerspanEngine *engine);

typedef struct {
    size_t replicas, lost_replicas; /* the first includes the second */
} LayerspanReplicaStatistics;

LayerspanReplicaStatistics layerspan_replica_statistics(const LayerspanEngine *engine);
/* False, with the cause, if that replica is lost. They are numbered from 0. */
bool layerspan_replica_check(const LayerspanEngine *engine, size_t replica, LayerspanError *error);

typedef struct {
    const char *device, *dtype; /* last as long as the engine */
    int replica;
    bool simulated; /* so its times and memory mean nothing */
    size_t planned_bytes;
    /* On a GPU's first stage: what all processes use of the card, less the allocations of its other
     * stages. Nothing is freed after loading. Elsewhere, and in a lost replica, 0. */
    size_t peak_bytes;
    size_t cache_tokens, used_cache_tokens; /* its replica's, and those that hold a token now */
    /* Totals: the device's own time, and the least traffic and arithmetic that its steps need. */
    double busy_seconds, bytes, operations;
    double bytes_per_second, operations_per_second; /* of the whole device */
    bool rates_measured;                            /* else those two are estimates */
} LayerspanStageStatistics;

/* `stage` is below stage_count. Asks the GPU's driver, which takes milliseconds. */
bool layerspan_stage_statistics(const LayerspanEngine *engine, size_t stage,
                                LayerspanStageStatistics *statistics, LayerspanError *error);

/* Fine-tuning. Create a training, add its data, and run it once. One thread at a time uses it. */

typedef struct LayerspanTraining LayerspanTraining;

/* Of all of a training's data. Each takes 4 bytes of host memory. */
#define LAYERSPAN_MAX_TRAINING_TOKENS ((size_t)1 << 30)

/* Reads the model's config and tokenizer, but no weights, and takes the folder of the "output"
 * option. `progress` is copied, and serves the run too. The options must outlive the training. */
LayerspanTraining *layerspan_training_create(const LayerspanOptions *options,
                                             const LayerspanProgress *progress,
                                             LayerspanError *error);
void layerspan_training_destroy(LayerspanTraining *training);

/* With one, it takes only sources with targets. */
bool layerspan_training_has_encoder(const LayerspanTraining *training);

typedef enum { LAYERSPAN_DATA_TRAINING, LAYERSPAN_DATA_VALIDATION } LayerspanDataUse;

/* The loss counts the target, or the assistant's turns. */
typedef struct {
    LayerspanText source, target;     /* without an encoder, a prompt and its completion */
    const LayerspanMessage *messages; /* stand in for both, unless there are none */
    size_t message_count;
} LayerspanExample;

/* Tokenizes an example and keeps the tokens. A failure with the status LAYERSPAN_INVALID is that
 * example's alone, and more can be added. `warning` gets NULL, or a line that lasts until the next
 * call: it was shortened under the "truncate" option. */
bool layerspan_training_add(LayerspanTraining *training, LayerspanDataUse use,
                            const LayerspanExample *example, const char **warning,
                            LayerspanError *error);

/* Adds up to 64 MiB of whole characters to the current document, which can be of any length.
 * Documents are joined by the model's end token and cut into blocks of the context. A failure loses
 * the document's last part. */
bool layerspan_training_add_text(LayerspanTraining *training, LayerspanDataUse use,
                                 LayerspanText text, bool ends_document, LayerspanError *error);

typedef struct {
    int64_t step, steps; /* from 1; before the first step of a run, the steps that are done */
    bool trained;        /* false before that first step, when the next six are 0 */
    double epoch;        /* passes over the data so far */
    double loss;         /* the mean over the batch's targets, before the update */
    double gradient_norm, learning_rate;
    uint64_t tokens; /* that the model read, on both sides */
    double seconds;  /* without validation, samples and saving */
    bool validated;
    double validation_loss; /* after the update, without dropout or label smoothing */
} LayerspanTrainingStep;

/* Called on the thread that runs the training. Either function may be NULL. */
typedef struct {
    void (*step)(void *user, const LayerspanTrainingStep *step);
    /* A greedy output. Both texts are short, on one line and free of control characters. */
    void (*sample)(void *user, const char *input, const char *output);
    void *user;
} LayerspanTrainingListener;

/* Plans, loads, trains and writes the result. Once `progress` says that it is cancelled, it ends
 * the step, writes a checkpoint and fails with LAYERSPAN_CANCELLED. `listener` may be NULL. */
bool layerspan_training_run(LayerspanTraining *training, const LayerspanTrainingListener *listener,
                            LayerspanError *error);

/* Several hosts. Processes that mpirun or srun has started may join as ranks. Plans, engines and
 * trainings that rank 0 then creates, one at a time, use the devices of all. A failure on any rank
 * is final for all. A process that does not join is not affected by its launcher. */

/* By the launcher's environment; 1 without one. */
int layerspan_ranks_launched(void);

/* Once, before the process has other threads. With one rank it does nothing; otherwise it starts
 * MPI and reserves SIGCONT and SIGRTMIN. `rank` is filled even on failure. `overdue` may be NULL:
 * it is called on another thread if this rank has not left a few seconds after a failure, and
 * should exit. Its message is empty where rank 0 reports the failure. */
bool layerspan_ranks_join(void (*overdue)(const LayerspanError *failure), int *rank,
                          LayerspanError *error);

/* On rank 0, before it creates anything: refuses ranks with another `command` or other options. */
bool layerspan_ranks_lead(const char *command, const LayerspanOptions *options,
                          LayerspanError *error);

/* On every other rank: works for rank 0 until that leaves. A rank that could not read its options
 * gives the reason as `refusal` instead, for rank 0 to report; otherwise that is NULL. */
bool layerspan_ranks_follow(const char *command, const LayerspanOptions *options,
                            const LayerspanError *refusal, LayerspanError *error);

/* mpirun closes standard input when it stops a job, which looks like the input's end. This tells
 * the two apart, in a quarter of a second if there are several ranks. */
bool layerspan_ranks_confirm_input(LayerspanError *error);

/* On every rank, once all that it created is destroyed. */
void layerspan_ranks_leave(void);

#ifdef __cplusplus
}
#endif

#endif
