/* The runtime's stand-in must refuse, or expose, what a real GPU might let pass. */
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <string>
#include <thread>

#include "base/memory.h"
#include "tests/cudasim/checks/standins.h"
#include "tests/cudasim/faults.h"
#include "tests/cudasim/traffic.h"

static const char kernel = 0;

static cudaError_t launch(cudaStream_t stream, std::function<void()> body,
                          const void *argument = nullptr) {
    return cudasim_launch(
        &kernel, 1, 32, 0, stream, [body = std::move(body)] { return body; }, false, &argument,
        sizeof argument);
}

static cudaError_t launch_shape(cudaStream_t stream, dim3 grid, dim3 block, size_t shared_bytes) {
    return cudasim_launch(
        &kernel, grid, block, shared_bytes, stream, [] { return [] {}; }, false, nullptr, 0);
}

START_TEST(memory_starts_as_nan_and_has_a_capacity) {
    cudaStream_t stream = stream_on(0);
    size_t free_bytes = 0, total_bytes = 0;
    assert_cuda(cudaMemGetInfo(&free_bytes, &total_bytes));
    ck_assert_uint_lt(free_bytes, total_bytes);
    size_t count = free_bytes / sizeof(float);
    float *all = device_floats(count), last = 0;
    assert_cuda(cudaMemcpyAsync(&last, all + count - 1, 4, cudaMemcpyDeviceToHost, stream));
    assert_cuda(cudaStreamSynchronize(stream));
    ck_assert(std::isnan(last));
    void *more = nullptr;
    ck_assert_int_eq(cudaMalloc(&more, 1), cudaErrorMemoryAllocation);
    assert_cuda(cudaFree(all));
    assert_cuda(cudaMalloc(&more, 1));
}
END_TEST

START_TEST(a_copy_of_rows_skips_their_gaps) {
    cudaStream_t stream = stream_on(0);
    const float values[] = {1, 2, 3, 4, 5};
    float *memory = device_floats(5), rows[4] = {};
    assert_cuda(cudaMemcpyAsync(memory, values, sizeof values, cudaMemcpyHostToDevice, stream));
    auto download = [&](size_t pitch_bytes) {
        return cudaMemcpy2DAsync(rows, 8, memory, pitch_bytes, 8, 2, cudaMemcpyDeviceToHost,
                                 stream);
    };
    ck_assert_int_eq(download(4), cudaErrorInvalidPitchValue);
    assert_refused(download(16), "runs past");
    assert_cuda(download(12));
    ck_assert_float_eq(rows[0], 0);
    assert_cuda(cudaStreamSynchronize(stream));
    const float expected[] = {1, 2, 4, 5};
    for (int i = 0; i < 4; i++)
        ck_assert_float_eq(rows[i], expected[i]);
}
END_TEST

START_TEST(a_forbidden_access_is_fatal) {
    (void)signal(SIGSEGV, SIG_DFL); /* in place of a sanitizer's handler */
    cudaStream_t other = stream_on(1), own = stream_on(0);
    volatile float *memory = device_floats(64);
    assert_cuda(launch(own, [=] { memory[0] = 1; }));
    assert_cuda(cudaStreamSynchronize(own));
    if (_i == 0)
        memory[0] = 2;
    assert_cuda(cudaSetDevice(_i == 1 ? 1 : 0));
    cudaStream_t stream = _i == 1 ? other : own;
    assert_cuda(launch(stream, [=] { memory[_i == 2 ? 64 : 0] = 3; }));
    assert_cuda(cudaStreamSynchronize(stream));
}
END_TEST

START_TEST(work_runs_late_and_only_events_order_it) {
    cudaStream_t first = stream_on(0), second = stream_on(0);
    cudaEvent_t event = nullptr;
    assert_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    for (bool joined : {false, true}) {
        int in_order = 0;
        const int trials = 40;
        for (int trial = 0; trial < trials; trial++) {
            bool written = false;
            assert_cuda(launch(first, [&] { written = true; }));
            assert_cuda(cudaEventRecord(event, first));
            if (joined)
                assert_cuda(cudaStreamWaitEvent(second, event, 0));
            assert_cuda(launch(second, [&] { in_order += written; }));
            ck_assert(!written);
            assert_cuda(cudaStreamSynchronize(second));
            assert_cuda(cudaStreamSynchronize(first));
        }
        ck_assert(joined ? in_order == trials : in_order > 0 && in_order < trials);
    }
}
END_TEST

/* Logs its start as a capital letter and its end as a small one. */
static cudaError_t launch_early(cudaStream_t stream, std::string &log, char name) {
    auto start = [&log, name] {
        log += (char)toupper(name);
        return [&log, name] { log += name; };
    };
    return cudasim_launch(&kernel, 1, 32, 0, stream, start, true, nullptr, 0);
}

START_TEST(a_dependent_launch_overtakes_one_kernel_and_no_copy) {
    setenv("CUDASIM_CAPABILITY", "90", 1);
    cudaStream_t stream = stream_on(0);
    float *memory = device_floats(1);
    std::string log;
    assert_cuda(launch(stream, [&] { log += 'a'; }));
    assert_cuda(launch_early(stream, log, 'b'));
    assert_cuda(launch_early(stream, log, 'c'));
    assert_cuda(cudaMemsetAsync(memory, 0, 4, stream));
    assert_cuda(launch_early(stream, log, 'd'));
    assert_cuda(cudaStreamSynchronize(stream));
    ck_assert_str_eq(log.c_str(), "BaCbcDd");
}
END_TEST

START_TEST(launches_keep_to_the_limits) {
    cudaStream_t stream = stream_on(0);
    assert_refused(launch_shape(stream, 0, 32, 0), "limits");
    assert_refused(launch_shape(stream, {1, 65536}, 32, 0), "limits");
    assert_refused(launch_shape(stream, 1, {64, 32}, 0), "limits");
    assert_refused(launch_shape(stream, 1, 32, 48 * KIB + 1), "shared memory");
    std::string log;
    assert_refused(launch_early(stream, log, 'a'), "sm_90");
    assert_cuda(launch_shape(stream, 1, 32, 48 * KIB));
}
END_TEST

START_TEST(the_wrong_device_is_refused) {
    cudaStream_t first = stream_on(0);
    float *memory = device_floats(64);
    cudaStream_t second = stream_on(1);
    assert_refused(launch_shape(first, 1, 32, 0), "wrong device");
    assert_refused(cudaMemsetAsync(memory, 0, 4, second), "wrong device");
    assert_refused(launch_shape(nullptr, 1, 32, 0), "default");
    std::thread([=] { assert_refused(cudaStreamQuery(first), "selected none"); }).join();
}
END_TEST

START_TEST(a_host_pointer_is_no_kernel_argument) {
    cudaStream_t stream = stream_on(0);
    /* The search is a heuristic, which passes over the first 16 MiB of every 4 GiB. */
    AUTO_FREE char *host = static_cast<char *>(malloc(40 * MIB));
    ck_assert_ptr_nonnull(host);
    int refused = 0;
    for (size_t offset : {size_t{0}, 20 * MIB + 16})
        refused += launch(
                       stream, [] {}, host + offset) == cudaErrorIllegalAddress;
    ck_assert_int_ge(refused, 1);
}
END_TEST

START_TEST(a_fault_sticks_to_its_gpu) {
    cudaStream_t healthy = stream_on(1), stream = stream_on(0);
    assert_cuda(launch(stream, [] { cudasim_fail("on purpose"); }));
    assert_refused(cudaStreamSynchronize(stream), "on purpose");
    assert_refused(launch_shape(stream, 1, 32, 0), "on purpose");
    assert_cuda(cudaSetDevice(1));
    assert_cuda(cudaStreamSynchronize(healthy));
}
END_TEST

START_TEST(a_lost_gpu_fails_every_call_and_breaks_no_rule) {
    setenv("CUDASIM_LOSE", _i ? "0:/dev/null" : "0:2", 1);
    cudaStream_t healthy = stream_on(1), stream = stream_on(0);
    float *memory = device_floats(1);
    int ran = 0;
    for (int i = 0; i < 3; i++)
        assert_cuda(launch(stream, [&] { ran++; }));
    assert_refused(cudaStreamSynchronize(stream), "off the bus");
    ck_assert_int_eq(ran, _i ? 0 : 1);
    assert_refused(cudaSetDevice(0), "off the bus");
    assert_refused(cudaFree(memory), "off the bus");
    assert_cuda(cudaSetDevice(1));
    assert_cuda(launch(healthy, [] {}));
    assert_cuda(cudaStreamSynchronize(healthy));
    ck_assert_int_eq(layerspan_cudasim_counter("violations"), 0);
    ck_assert_int_eq(layerspan_cudasim_counter("live_allocations"), 0);
}
END_TEST

START_TEST(what_is_left_alive_is_a_leak) {
    setenv("CUDASIM_LEAKS", "1", 1);
    cudaStream_t stream = stream_on(0);
    float *memory = device_floats(1);
    cudasim::report_leaks();
    ck_assert_int_eq(layerspan_cudasim_counter("violations"), 2);
    assert_cuda(cudaFree(memory));
    assert_cuda(cudaStreamDestroy(stream));
    cudasim::report_leaks();
    ck_assert_int_eq(layerspan_cudasim_counter("violations"), 2);
}
END_TEST

START_TEST(a_capture_forbids_waiting_and_allocating) {
    cudaStream_t stream = stream_on(0);
    cudaGraph_t graph = nullptr;
    void *memory = nullptr;
    auto allocate_elsewhere = [&] {
        cudaError_t result = cudaSuccess;
        std::thread([&] { result = cudaSetDevice(1), result = cudaMalloc(&memory, 1); }).join();
        return result;
    };
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    assert_cuda(allocate_elsewhere());
    assert_refused(_i ? cudaMalloc(&memory, 1) : cudaStreamSynchronize(stream), "capture");
    assert_refused(cudaStreamEndCapture(stream, &graph), "spoiled");
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    ck_assert_int_eq(allocate_elsewhere(), cudaErrorStreamCaptureUnsupported);
}
END_TEST

Suite *test_suite() {
    Suite *suite = suite_create("standins");
    TCase *runtime = test_add_case(suite, "runtime");
    tcase_add_test(runtime, memory_starts_as_nan_and_has_a_capacity);
    tcase_add_test(runtime, a_copy_of_rows_skips_their_gaps);
    tcase_add_loop_test_raise_signal(runtime, a_forbidden_access_is_fatal, SIGSEGV, 0, 3);
    tcase_add_test(runtime, work_runs_late_and_only_events_order_it);
    tcase_add_test(runtime, a_dependent_launch_overtakes_one_kernel_and_no_copy);
    tcase_add_test(runtime, launches_keep_to_the_limits);
    tcase_add_test(runtime, the_wrong_device_is_refused);
    tcase_add_test(runtime, a_host_pointer_is_no_kernel_argument);
    tcase_add_test(runtime, a_fault_sticks_to_its_gpu);
    tcase_add_loop_test(runtime, a_lost_gpu_fails_every_call_and_breaks_no_rule, 0, 2);
    tcase_add_test(runtime, what_is_left_alive_is_a_leak);
    tcase_add_loop_test(runtime, a_capture_forbids_waiting_and_allocating, 0, 2);
    add_cublaslt_tests(test_add_case(suite, "cublaslt"));
    add_nccl_tests(test_add_case(suite, "nccl"));
    return suite;
}
