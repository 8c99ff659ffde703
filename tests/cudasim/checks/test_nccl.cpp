#include <nccl.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "tests/cudasim/checks/standins.h"

namespace {

ncclComm_t comms[2];
cudaStream_t streams[2];
float *buffers[2];

void settle(int rank) {
    ncclResult_t state = ncclInProgress;
    while (state == ncclInProgress)
        ck_assert_int_eq(ncclCommGetAsyncError(comms[rank], &state), ncclSuccess);
}

void post(int rank, bool sends, size_t bytes = 4) {
    assert_cuda(cudaSetDevice(rank));
    ck_assert_int_eq(ncclGroupStart(), ncclSuccess);
    ck_assert_int_eq(
        sends ? ncclSend(buffers[rank], bytes, ncclUint8, 1 - rank, comms[rank], streams[rank])
              : ncclRecv(buffers[rank], bytes, ncclUint8, 1 - rank, comms[rank], streams[rank]),
        ncclSuccess);
    ck_assert_int_eq(ncclGroupEnd(), ncclInProgress);
}

void queue(int rank, bool sends, size_t bytes = 4) {
    post(rank, sends, bytes);
    settle(rank);
}

/* Two ranks, connected both ways. */
void connect_pair() {
    ncclUniqueId id;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ck_assert_int_eq(ncclGetUniqueId(&id), ncclSuccess);
    for (int rank : {0, 1}) {
        streams[rank] = stream_on(rank);
        buffers[rank] = device_floats(4);
        ck_assert_int_eq(ncclCommInitRankConfig(&comms[rank], 2, id, rank, &config),
                         ncclInProgress);
    }
    for (int sender : {0, 1}) {
        settle(0), settle(1);
        post(sender, true), post(1 - sender, false);
    }
    settle(0), settle(1);
    assert_cuda(cudaStreamSynchronize(streams[0]));
}

} // namespace

START_TEST(two_sends_that_face_each_other_deadlock) {
    connect_pair();
    queue(1, true), queue(1, false);
    queue(0, true), queue(0, false);
    assert_refused(cudaStreamSynchronize(streams[0]), "in a circle");
}
END_TEST

START_TEST(a_slow_peer_is_no_deadlock) {
    connect_pair();
    queue(0, true);
    std::thread slow([] {
        usleep(200000);
        queue(1, false);
    });
    assert_cuda(cudaStreamSynchronize(streams[0]));
    slow.join();
}
END_TEST

START_TEST(a_peer_that_never_comes_is_reported) {
    ck_assert_int_eq(setenv("CUDASIM_PATIENCE_S", "1", 1), 0);
    connect_pair();
    queue(0, true);
    assert_refused(cudaStreamSynchronize(streams[0]), "never came");
}
END_TEST

START_TEST(sizes_must_match) {
    connect_pair();
    queue(1, false, 8), queue(0, true, 4);
    assert_refused(cudaStreamSynchronize(streams[0]), "met a receive of 8 bytes");
}
END_TEST

START_TEST(a_thread_must_outlive_its_call) {
    connect_pair();
    std::thread([] { post(0, true); }).join();
    ck_assert_int_eq(ncclCommAbort(comms[0]), ncclInvalidUsage);
    assert_contains(ncclGetLastError(nullptr), "a thread ended");
}
END_TEST

void start_waiting_transfer() {
    connect_pair();
    queue(1, false);
}

START_TEST(nothing_is_allocated_while_a_transfer_waits) {
    start_waiting_transfer();
    void *memory = nullptr;
    assert_refused(cudaMalloc(&memory, 1), "can deadlock");
    queue(0, true);
    assert_cuda(cudaMalloc(&memory, 1));
}
END_TEST

void add_nccl_tests(TCase *tests) {
    tcase_add_test(tests, two_sends_that_face_each_other_deadlock);
    tcase_add_test(tests, a_slow_peer_is_no_deadlock);
    tcase_add_test(tests, a_peer_that_never_comes_is_reported);
    tcase_add_test(tests, sizes_must_match);
    tcase_add_test(tests, a_thread_must_outlive_its_call);
    tcase_add_test(tests, nothing_is_allocated_while_a_transfer_waits);
}
