/* The CUDA back end's device table, on simulated machines. */
#include <dlfcn.h>
#include <glob.h>
#include <jansson.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "kernels/module.h"
#include "tests/support/test.h"

static Error error;
static const Backend *cuda;
static int gpus;
static bool has_device_files;

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name
int __wrap_glob64(const char *pattern, int flags, void *on_error, glob_t *found) {
    (void)pattern, (void)flags, (void)on_error;
    *found = (glob_t){0};
    return has_device_files ? 0 : GLOB_NOMATCH;
}

static void set(const char *variable, const char *value) {
    ck_assert_int_eq(setenv(variable, value, 1), 0);
}

static Device *open_gpu(int index) {
    assert_ok(module_find_gpus(&cuda, &gpus, &error), error);
    return cuda->open(&(DeviceOptions){.index = index}, &error);
}

START_TEST(no_driver_or_no_card_is_no_error) {
    set(_i ? "CUDASIM_DRIVER" : "CUDASIM_GPUS", "0");
    gpus = -1;
    assert_ok(module_find_gpus(&cuda, &gpus, &error), error);
    ck_assert_int_eq(gpus, 0);
}
END_TEST

START_TEST(a_card_without_the_drivers_library_is_an_error) {
    set("CUDASIM_DRIVER", "0");
    has_device_files = true;
    if (dlopen("libcuda.so.1", RTLD_LAZY))
        assert_ok(module_find_gpus(&cuda, &gpus, &error), error);
    else
        assert_fails(module_find_gpus(&cuda, &gpus, &error), error, STATUS_FAILED, "libcuda.so.1");
}
END_TEST

START_TEST(an_old_or_broken_driver_is_an_error) {
    set(_i ? "CUDASIM_DRIVER" : "CUDASIM_FAIL", _i ? "11040" : "cudaGetDeviceCount");
    assert_fails(module_find_gpus(&cuda, &gpus, &error), error, STATUS_FAILED,
                 _i ? "supports CUDA 11.4" : "unusable");
}
END_TEST

START_TEST(an_old_card_is_refused) {
    set("CUDASIM_CAPABILITY", "52");
    assert_fails(open_gpu(0), error, STATUS_INVALID, "is sm_52, and sm_60 or newer is needed");
}
END_TEST

START_TEST(a_card_older_than_the_build_is_told_what_to_build) {
    set("CUDASIM_CAPABILITY", "61");
    set("CUDASIM_OLDEST_BUILT", "75");
    assert_fails(open_gpu(0), error, STATUS_INVALID,
                 "starts at sm_75: build with CUDA 12 and -Dgpu_archs=61");
}
END_TEST

START_TEST(rates_match_the_data_sheet_of_a_t4) {
    assert_ok(module_find_gpus(&cuda, &gpus, &error), error);
    ck_assert_int_eq(gpus, 4);
    GpuInfo info;
    assert_ok(cuda->describe_gpu(3, &info, &error), error);
    ck_assert_int_eq(info.capability, 75);
    ck_assert_double_eq_tol(info.bytes_per_second, 320e9, 1e9);
    ck_assert_double_eq_tol(info.flops_per_second[DTYPE_F32], 8.1e12, 0.1e12);
    ck_assert_double_eq_tol(info.flops_per_second[DTYPE_F16], 65e12, 1e12);
    ck_assert_double_eq(info.flops_per_second[DTYPE_BF16], 0);
    assert_fails(cuda->describe_gpu(4, &info, &error), error, STATUS_FAILED, "cuda:4");
}
END_TEST

START_TEST(running_out_of_memory_does_not_fit) {
    set("CUDASIM_MEMORY_MIB", "1024");
    Device *device = open_gpu(1);
    assert_ok(device, error);
    assert_fails(cuda->alloc(device, GIB, &error), error, STATUS_NO_FIT, "cuda:1");
    assert_ok(cuda->check(device, &error), error);
    cuda->close(device);
}
END_TEST

static const char *const failing_calls[] = {
    "cudaGetDeviceProperties",
    "cudaSetDevice",
    "cudaMemGetInfo",
    "cudaDeviceGetAttribute:2",
    "cudaStreamCreateWithPriority:1",
    "cudaStreamCreateWithPriority:2",
    "cublasLtCreate",
};

START_TEST(a_failed_open_says_why) {
    set("CUDASIM_FAIL", failing_calls[_i]);
    assert_fails(open_gpu(2), error, STATUS_FAILED, "cuda:2");
}
END_TEST

static void *check_device(void *device) {
    return cuda->check(device, &error) ? device : NULL;
}

/* Records a norm in place, replays it twice and waits once. */
static void replay_a_graph(void) {
    enum { WIDTH = 2, BYTES = ROW_ALIGN * WIDTH * sizeof(float) };
    Device *device = open_gpu(1);
    assert_ok(device, error);
    float *host = cuda->alloc_host(device, BYTES, &error);
    float *row = cuda->alloc(device, BYTES, &error), *gain = cuda->alloc(device, BYTES, &error);
    Fence *fence = cuda->create_fence(device, &error);
    assert_ok(host && row && gain && fence, error);
    host[0] = 3, host[1] = 5;
    NormOp op = {1, WIDTH, {gain, gain, 0}, row, row};
    assert_ok(cuda->upload(device, gain, host, BYTES, &error) &&
                  cuda->copy(device, row, gain, BYTES, &error) &&
                  cuda->begin_graph(device, &error) && cuda->norm(device, &op, &error),
              error);

    pthread_t watcher;
    void *healthy = NULL;
    ck_assert(pthread_create(&watcher, NULL, check_device, device) == 0 &&
              pthread_join(watcher, &healthy) == 0);
    assert_ok(healthy, error);

    Graph *graph = cuda->end_graph(device, &error);
    bool reached = false;
    assert_ok(graph && cuda->launch_graph(device, graph, &error) &&
                  cuda->launch_graph(device, graph, &error) &&
                  cuda->download(device, host, row, BYTES, &error) &&
                  cuda->record_fence(device, fence, &error) &&
                  cuda->wait_fence(device, fence, 60000, &reached, &error) && reached,
              error);
    /* Any rising pair normalises to (-1, 1). */
    ck_assert_float_eq_tol(host[0], -1 * 3 + 3, 1e-4);
    ck_assert_float_eq_tol(host[1], 1 * 5 + 5, 1e-4);
    cuda->destroy_graph(device, graph);
    cuda->destroy_fence(device, fence);
    cuda->release(device, row, BYTES);
    cuda->release(device, gain, BYTES);
    cuda->release_host(device, host);
    cuda->close(device);
}

static json_int_t counter(const json_t *counters, const char *name) {
    ck_assert_ptr_nonnull(json_object_get(counters, name));
    return json_integer_value(json_object_get(counters, name));
}

START_TEST(a_graph_replays_and_is_counted) {
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", memfd_create("counters", 0));
    set("CUDASIM_STATS", path);
    pid_t child = check_fork();
    if (child == 0) {
        replay_a_graph();
        exit(EXIT_SUCCESS);
    }
    int status = -1;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    json_t *counters = json_load_file(path, 0, NULL);
    ck_assert_int_eq(counter(counters, "graph_launches"), 2);
    ck_assert_int_eq(counter(counters, "launches"), 0);
    ck_assert_int_eq(counter(counters, "violations"), 0);
    ck_assert_int_eq(counter(counters, "live_allocations"), 0);
    ck_assert_int_eq(counter(counters, "host_waits"), 1 + 2); /* closing waits for two streams */
    const json_t *graphs = json_object_get(counters, "kernels_per_graph");
    ck_assert(json_array_size(graphs) == 1 && json_integer_value(json_array_get(graphs, 0)) == 1);
    json_decref(counters);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("cuda-device");
    TCase *tests = test_add_case(suite, "device");
    tcase_add_loop_test(tests, no_driver_or_no_card_is_no_error, 0, 2);
    tcase_add_test(tests, a_card_without_the_drivers_library_is_an_error);
    tcase_add_loop_test(tests, an_old_or_broken_driver_is_an_error, 0, 2);
    tcase_add_test(tests, an_old_card_is_refused);
    tcase_add_test(tests, a_card_older_than_the_build_is_told_what_to_build);
    tcase_add_test(tests, rates_match_the_data_sheet_of_a_t4);
    tcase_add_test(tests, running_out_of_memory_does_not_fit);
    tcase_add_loop_test(tests, a_failed_open_says_why, 0, COUNT_OF(failing_calls));
    tcase_add_test(tests, a_graph_replays_and_is_counted);
    return suite;
}
