/* A device fails in the middle of the work. The linker diverts stage_run here, where a CPU's step
 * fails, and a simulated GPU is lost for good. */
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "runtime/execute/stage.h"
#include "tests/engine/fixture.h"

enum { NLLB = 0, BART = 2, GPT2 = 3, T5 = 4, JOBS = 4, STAGES = 2 };

static LayerspanError error;
static int doomed_gpu = -1;
static char trigger[64];
static atomic_int visits, fatal_visit, notes;
static const Stage *_Atomic doomed_stage;

bool run_or_fail(const Stage *stage, const Step *step, Error *problem) __asm__("__wrap_stage_run");
bool run_really(const Stage *stage, const Step *step, Error *problem) __asm__("__real_stage_run");

static bool is_doomed(const Stage *stage) {
    const Stage *first = NULL;
    if (doomed_gpu < 0 || stage->arena.device->index == doomed_gpu)
        atomic_compare_exchange_strong(&doomed_stage, &first, stage);
    return stage == doomed_stage;
}

bool run_or_fail(const Stage *stage, const Step *step, Error *problem) {
    if (is_doomed(stage) && ++visits == fatal_visit) {
        if (doomed_gpu < 0)
            return error_set(problem, STATUS_FAILED, "the processor has fallen off the bus");
        fclose(fopen(trigger, "we"));
    }
    return run_really(stage, step, problem);
}

static void hear(void *user, const char *text) {
    (void)user;
    notes += strstr(text, "is lost") && strstr(text, "fallen off the bus") ? 1 : 100;
}

static void post(void *news) {
    sem_post(news);
}

typedef struct {
    int fixture;
    const char *flags;
    bool streams;
    const char *layers[STAGES];
} Kind;

static const Kind kinds[] = {
    {GPT2,
     "[\"--temperature\", \"2\", \"--seed\", \"1\", \"--repetition-penalty\", \"2\"]",
     true,
     {"decoder.0-1", "decoder.2-3 head"}},
    {BART, "[\"--beams\", \"1\"]", true, {"encoder.0 decoder.0", "encoder.1 decoder.1 head"}},
    {NLLB,
     "[\"--beams\", \"2\", \"--from\", \"en\", \"--to\", \"fr\"]",
     false,
     {"encoder.0 decoder.0", "encoder.1 decoder.1-2 head"}},
    {T5, "[]", true, {"encoder.0 decoder.0", "encoder.1 decoder.1 head"}},
};

static void place_replicas(LayerspanOptions *options, const Kind *kind, int replicas) {
    char devices[256], *end = devices;
    for (int d = 0; d < replicas * STAGES; d++) {
        end += doomed_gpu < 0 ? sprintf(end, ",cpu") : sprintf(end, ",cuda:%d", d);
        end += sprintf(end, "[%s]", kind->layers[d % STAGES]);
    }
    assert_ok(layerspan_options_set(options, "devices", devices + 1, &error), error);
}

typedef struct {
    LayerspanEngine *engine;
    LayerspanClient *client;
    sem_t news;
} Session;

static void open_session(Session *session, const Kind *kind, int replicas) {
    const char *gpu = getenv("TEST_DOOMED_GPU");
    char setting[96];
    snprintf(trigger, sizeof trigger, "lost-gpu-%d", getpid());
    snprintf(setting, sizeof setting, "%s:/proc/self/cwd/%s", gpu ? gpu : "", trigger);
    if (gpu) {
        doomed_gpu = (int)strtol(gpu, NULL, 10);
        setenv("CUDASIM_LOSE", setting, 1);
    }
    json_auto_t *flags = json_loads(kind->flags, 0, NULL);
    json_auto_t *common = json_pack("[ss ss ss]", "--min-new-tokens", "23", "--max-new-tokens",
                                    "24", "--stream", kind->streams ? "true" : "false");
    LayerspanOptions *options = fixture_options(kind->fixture, flags);
    fixture_set_flags(options, common);
    place_replicas(options, kind, replicas);
    assert_ok((session->engine = layerspan_engine_create(options, NULL, &error)), error);
    layerspan_options_destroy(options);
    layerspan_engine_note_losses(session->engine, &(LayerspanProgress){.note = hear});
    sem_init(&session->news, 0, 0);
    session->client = layerspan_client_create(session->engine, NULL,
                                              &(LayerspanListener){post, &session->news}, &error);
    assert_ok(session->client, error);
}

static void close_session(Session *session) {
    layerspan_client_destroy(session->client);
    layerspan_engine_destroy(session->engine);
    unlink(trigger);
}

static void start_jobs(Session *session, LayerspanJob *jobs[static JOBS]) {
    static const char *const texts[JOBS] = {"balu towe hiwe.", "sowo towe", "sebo", "hiwe balu."};
    for (int i = 0; i < JOBS; i++) {
        LayerspanText text = {texts[i], strlen(texts[i])};
        assert_ok((jobs[i] = layerspan_job_create_for(session->client, text, &error)), error);
        layerspan_job_set_number(jobs[i], i);
    }
    layerspan_jobs_start(jobs, JOBS);
}

/* All the pieces of all the jobs, a line for each. The caller frees it. */
static char *read_jobs(Session *session) {
    LayerspanJob *jobs[JOBS];
    start_jobs(session, jobs);
    char *text;
    size_t bytes;
    FILE *stream = open_memstream(&text, &bytes);
    for (int i = 0; i < JOBS; i++) {
        for (LayerspanPiece piece = {{0}}; !piece.last;) {
            assert_ok(layerspan_job_read(jobs[i], &piece, &error), error);
            fwrite(piece.text.data, 1, piece.text.bytes, stream);
            if (!piece.tokens && !piece.last)
                sem_wait(&session->news);
        }
        const LayerspanResult *result = layerspan_job_wait(jobs[i], &error);
        for (size_t t = 0; t < result->token_count; t++)
            fprintf(stream, " %d", result->tokens[t]);
        fputc('\n', stream);
        layerspan_job_destroy(jobs[i]);
    }
    fclose(stream);
    return text;
}

static void check_statistics(const LayerspanEngine *engine) {
    LayerspanReplicaStatistics counts = layerspan_replica_statistics(engine);
    ck_assert_uint_eq(counts.replicas, 2);
    ck_assert_uint_eq(counts.lost_replicas, 1);
    ck_assert_int_eq(
        layerspan_replica_check(engine, 0, &error) + layerspan_replica_check(engine, 1, &error), 1);
    ck_assert_ptr_nonnull(strstr(error.message, "fallen off the bus"));
    assert_fails(layerspan_replica_check(engine, 2, &error), error, LAYERSPAN_INVALID, "has 2");
    LayerspanEngineStatistics all = layerspan_engine_statistics(engine);
    ck_assert_uint_eq(all.running_sentences + all.waiting_sentences, 0);
    for (size_t s = 0; s < all.stage_count; s++) {
        LayerspanStageStatistics stage;
        assert_ok(layerspan_stage_statistics(engine, s, &stage, &error), error);
        ck_assert_uint_eq(stage.used_cache_tokens, 0);
    }
}

/* So late that a stream's tokens no longer fit one short span. */
START_TEST(the_other_replica_gives_the_same_results) {
    Session session;
    open_session(&session, &kinds[_i], 2);
    AUTO_FREE char *undisturbed = read_jobs(&session);
    uint64_t tokens = layerspan_engine_statistics(session.engine).chosen_tokens;
    fatal_visit = visits + visits * 7 / 8;
    AUTO_FREE char *disturbed = read_jobs(&session);
    ck_assert_str_eq(disturbed, undisturbed);
    if (kinds[_i].streams) /* no token was chosen twice */
        ck_assert_uint_eq(layerspan_engine_statistics(session.engine).chosen_tokens, 2 * tokens);
    AUTO_FREE char *afterwards = read_jobs(&session);
    ck_assert_str_eq(afterwards, undisturbed);
    assert_ok(layerspan_engine_check(session.engine, &error), error);
    check_statistics(session.engine);
    close_session(&session);
    ck_assert_int_eq(notes, 1);
}
END_TEST

START_TEST(without_another_replica_every_job_fails) {
    Session session;
    open_session(&session, kinds, 1);
    fatal_visit = 3;
    for (int round = 0; round < 2; round++) {
        LayerspanJob *jobs[JOBS];
        start_jobs(&session, jobs);
        for (int i = 0; i < JOBS; i++) {
            assert_fails(layerspan_job_wait(jobs[i], &error), error, LAYERSPAN_FAILED, "the bus");
            layerspan_job_destroy(jobs[i]);
        }
    }
    assert_fails(layerspan_engine_check(session.engine, &error), error, LAYERSPAN_FAILED,
                 "the bus");
    close_session(&session);
    ck_assert_int_eq(notes, 0);
}
END_TEST

START_TEST(the_engine_can_be_destroyed_during_a_loss) {
    Session session;
    open_session(&session, kinds, 2);
    fatal_visit = 3;
    LayerspanJob *jobs[JOBS];
    start_jobs(&session, jobs);
    while (visits < fatal_visit)
        usleep(100);
    for (int i = 0; i < JOBS; i++)
        layerspan_job_destroy(jobs[i]);
    close_session(&session);
    ck_assert_int_le(notes, 1);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("losses");
    TCase *first = test_add_case(suite, "first"), *rest = test_add_case(suite, "rest");
    tcase_add_loop_test(first, the_other_replica_gives_the_same_results, 0, 1);
    tcase_add_loop_test(rest, the_other_replica_gives_the_same_results, 1, COUNT_OF(kinds));
    tcase_add_test(first, without_another_replica_every_job_fails);
    tcase_add_test(first, the_engine_can_be_destroyed_during_a_loss);
    return suite;
}
