/* A stage that takes longer than the links' deadline is no hung link. The linker diverts stage_run
 * here. */
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/execute/stage.h"
#include "tests/engine/fixture.h"

enum { GPT2 = 3, STAGES = 2, DELAY_US = 1000000 };

static atomic_int visits;
static int slow_gpu;

bool run_slowly(const Stage *stage, const Step *step, Error *error) __asm__("__wrap_stage_run");
bool run_really(const Stage *stage, const Step *step, Error *error) __asm__("__real_stage_run");

bool run_slowly(const Stage *stage, const Step *step, Error *error) {
    if (stage->arena.device->index == slow_gpu && ++visits == 1)
        usleep(DELAY_US);
    return run_really(stage, step, error);
}

START_TEST(a_slow_sender_or_receiver_raises_no_alarm) {
    slow_gpu = _i;
    ck_assert_int_eq(setenv("LAYERSPAN_LINK_DEADLINE_MS", "300", 1), 0);
    json_auto_t *flags = json_pack("[ss ss ss ss]", "--devices", "cuda:0,cuda:1", "--stages", "2",
                                   "--transport", "nccl", "--max-new-tokens", "2");
    LayerspanOptions *options = fixture_options(GPT2, flags);
    LayerspanError error;
    LayerspanEngine *engine = layerspan_engine_create(options, NULL, &error);
    assert_ok(engine, error);
    LayerspanJob *job = layerspan_job_create(engine, (LayerspanText){"a", 1}, &error);
    assert_ok(job && layerspan_job_wait(job, &error), error);
    ck_assert_int_gt(visits, 0);
    layerspan_job_destroy(job);
    layerspan_engine_destroy(engine);
    layerspan_options_destroy(options);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("slow stage");
    tcase_add_loop_test(test_add_case(suite, "slow stage"),
                        a_slow_sender_or_receiver_raises_no_alarm, 0, STAGES);
    return suite;
}
