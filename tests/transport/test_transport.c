/* One contract for every transport, on the GPUs of the module that LAYERSPAN_CUDA_MODULE names.
 * Each test is a process of its own, so it can choose the simulation's settings. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "kernels/module.h"
#include "runtime/ranks/ranks.h"
#include "tests/support/test.h"
#include "tests/transport/traffic.h"

enum { ROUNDS = 6 };

typedef struct {
    enum { BY_LOCAL, BY_NCCL, BY_MPI } carrier;
    /* The devices that a message visits: letters are CPUs, and digits GPUs, modulo their count. */
    const char *stops;
} Route;

/* Where each group of routes starts. The long ones repeat the first links of the short ones. */
enum {
    CPU_ROUTES = 0,
    LOCAL_ROUTES = 2,
    MPI_ROUTES = 7,
    MPI_GPU_ROUTES = 8,
    NCCL_ROUTES = 10,
    LONG_ROUTES = 12,
    ROUTES = 15
};
static const Route routes[ROUTES] = {
    [CPU_ROUTES] = {BY_LOCAL, "abab"},
    {BY_LOCAL, "aaba"},
    [LOCAL_ROUTES] = {BY_LOCAL, "a0"},
    {BY_LOCAL, "0a"},
    {BY_LOCAL, "000"},
    {BY_LOCAL, "0a0"},
    {BY_LOCAL, "0101"},
    [MPI_ROUTES] = {BY_MPI, "abab"},
    [MPI_GPU_ROUTES] = {BY_MPI, "0a0"},
    {BY_MPI, "0101"},
    [NCCL_ROUTES] = {BY_NCCL, "01"},
    {BY_NCCL, "000"},
    [LONG_ROUTES] = {BY_NCCL, "0101"},
    {BY_NCCL, "01102"},
    {BY_NCCL, "31203"},
};

static Error error;
static Device *devices[128]; /* by the stop's character */
static Link links[TRAFFIC_MOST_LINKS];
static TransportSetup setup = {links, 0, TRAFFIC_LANES, TRAFFIC_MAX_BYTES, DEFAULT_DEADLINE_MS};
static const TransportKind *kind;

static Device *open_stop(int stop) {
    const Backend *backend = &cpu_backend;
    DeviceOptions options = {.threads = 1};
    if (stop <= '9') {
        int gpus = 0;
        assert_ok(module_find_gpus(&backend, &gpus, &error), error);
        ck_assert_msg(gpus > 0, "there is no GPU");
        options.index = (stop - '0') % gpus;
        stop = '0' + options.index;
    }
    if (!devices[stop])
        assert_ok(devices[stop] = backend->open(&options, &error), error);
    return devices[stop];
}

static void open_route(Route route, int seed) {
    char digits[16];
    snprintf(digits, sizeof digits, "%d", seed);
    ck_assert_int_eq(setenv("CUDASIM_SEED", digits, 1), 0);
    setup.link_count = (int)strlen(route.stops) - 1;
    for (int i = 0; i < setup.link_count; i++)
        links[i] = (Link){open_stop(route.stops[i]), open_stop(route.stops[i + 1])};
    kind = route.carrier == BY_NCCL  ? module_symbol(NCCL_TRANSPORT_SYMBOL, &error)
           : route.carrier == BY_MPI ? &mpi_transport
                                     : &local_transport;
    if (route.carrier == BY_MPI)
        assert_ok(ranks_join(&(RanksSetup){"", DEFAULT_DEADLINE_MS}, &error), error);
    assert_ok(kind, error);
}

static void close_devices(void) {
    ranks_leave();
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        if (devices[i])
            devices[i]->backend->close(devices[i]);
}

static Transport *create_transport(void) {
    Transport *transport = kind->create(&setup, &error);
    assert_ok(transport, error);
    return transport;
}

static void *allocate(Device *device) {
    void *buffer = device->backend->alloc(device, TRAFFIC_MAX_BYTES, &error);
    assert_ok(buffer, error);
    return buffer;
}

/* Whether the work queued so far ends within the time. */
static bool drains(Device *device, int timeout_ms) {
    bool reached = false;
    Fence *fence = device->backend->create_fence(device, &error);
    assert_ok(fence && device->backend->record_fence(device, fence, &error) &&
                  device->backend->wait_fence(device, fence, timeout_ms, &reached, &error),
              error);
    device->backend->destroy_fence(device, fence);
    return reached;
}

static bool run_traffic(int seed, int abort_after) {
    TrafficPlan plan = {links, setup.link_count, ROUNDS, abort_after, seed};
    Traffic *traffic = traffic_create(&plan, &error);
    assert_ok(traffic, error);
    Transport *transport = create_transport();
    bool ok = traffic_run(traffic, transport, &error);
    kind->destroy(transport);
    traffic_destroy(traffic);
    return ok;
}

START_TEST(messages_arrive_whole_and_in_order) {
    open_route(routes[_i % ROUTES], _i);
    assert_ok(run_traffic(_i, 0), error);
}
END_TEST

START_TEST(an_abort_during_traffic_frees_every_thread) {
    open_route(routes[_i], _i);
    ck_assert(!run_traffic(_i, 1 + _i % 7));
    ck_assert_int_eq(error.status, STATUS_FAILED);
}
END_TEST

typedef struct {
    Transport *transport;
    void *buffer;
} Receipt;

static void *receive_and_finish(void *argument) {
    const Receipt *receipt = argument;
    Error ignored;
    if (kind->receive(receipt->transport, &(Transfer){.bytes = 64}, receipt->buffer, &ignored))
        links[0].to->backend->finish(links[0].to, &ignored);
    return NULL;
}

START_TEST(an_abort_frees_a_receiver_and_fails_later_transfers) {
    open_route(routes[_i], _i);
    Link link = links[0];
    void *source = allocate(link.from);
    Receipt receipt = {.buffer = allocate(link.to)};
    Transport *transport = receipt.transport = create_transport();
    pthread_t thread;
    bool waits = link.from != link.to;
    if (waits) {
        ck_assert_int_eq(pthread_create(&thread, NULL, receive_and_finish, &receipt), 0);
        usleep(30000);
        ck_assert_msg(pthread_tryjoin_np(thread, NULL) != 0, "a receive ended with no send");
    }
    assert_ok(kind->check(transport, &error), error);
    kind->abort(transport);
    if (waits)
        ck_assert_int_eq(pthread_join(thread, NULL), 0);
    Transfer transfer = {.lane = 1, .bytes = 64};
    ck_assert(!kind->send(transport, &transfer, source, &error));
    ck_assert(!kind->receive(transport, &transfer, receipt.buffer, &error));
    kind->destroy(transport);
    link.from->backend->release(link.from, source, TRAFFIC_MAX_BYTES);
    link.to->backend->release(link.to, receipt.buffer, TRAFFIC_MAX_BYTES);
}
END_TEST

START_TEST(a_sender_computes_on_before_the_receive) {
    open_route(routes[_i], _i);
    Link link = links[0];
    void *source = allocate(link.from), *target = allocate(link.to);
    Transport *transport = create_transport();
    Transfer transfer = {.bytes = TRAFFIC_MAX_BYTES};
    assert_ok(kind->send(transport, &transfer, source, &error), error);
    ck_assert(drains(link.from, 20000));
    assert_ok(kind->receive(transport, &transfer, target, &error), error);
    ck_assert(drains(link.to, 20000));
    kind->destroy(transport);
    link.from->backend->release(link.from, source, TRAFFIC_MAX_BYTES);
    link.to->backend->release(link.to, target, TRAFFIC_MAX_BYTES);
}
END_TEST

START_TEST(the_probe_passes) {
    open_route(routes[_i], _i);
    assert_ok(transport_probe(kind, links[0], &error), error);
}
END_TEST

static bool receive_short(Transport *transport, const Transfer *transfer, void *buffer,
                          Error *failure) {
    Transfer shorter = *transfer;
    shorter.bytes -= 8;
    return local_transport.receive(transport, &shorter, buffer, failure);
}

START_TEST(the_probe_notices_lost_data) {
    open_route(routes[0], 0);
    TransportKind lossy = local_transport;
    lossy.receive = receive_short;
    assert_fails(transport_probe(&lossy, links[0], &error), error, STATUS_FAILED, "damaged");
}
END_TEST

static bool send_nothing(Transport *transport, const Transfer *transfer, const void *buffer,
                         Error *failure) {
    (void)transport, (void)transfer, (void)buffer, (void)failure;
    return true;
}

START_TEST(the_probe_gives_up_on_a_hanging_link) {
    open_route(routes[NCCL_ROUTES], 0);
    ck_assert_int_eq(setenv("LAYERSPAN_LINK_DEADLINE_MS", "500", 1), 0);
    TransportKind hanging = *kind;
    hanging.send = send_nothing;
    assert_fails(transport_probe(&hanging, links[0], &error), error, STATUS_FAILED,
                 "nothing arrived");
}
END_TEST

static bool awaits_link(Transport *transport, const Transfer *transfer) {
    bool awaits = false;
    for (int look = 0; look < 100; look++) /* simulated work moves on only when looked at */
        assert_ok(kind->awaits_link(transport, transfer, &awaits, &error), error);
    return awaits;
}

/* The first transfer warms the link, the second arrives and the third hangs. */
START_TEST(only_a_transfer_that_both_ends_have_made_awaits_its_link) {
    ck_assert_int_eq(setenv("CUDASIM_LINKS", "hang:3", 1), 0);
    open_route(routes[NCCL_ROUTES], _i);
    Link link = links[0];
    void *source = allocate(link.from), *target = allocate(link.to);
    Transport *transport = create_transport();
    Transfer transfer = {.lane = 1, .bytes = 64};
    for (int hangs = 0; hangs < 2; hangs++) {
        assert_ok(kind->receive(transport, &transfer, target, &error), error);
        ck_assert(!awaits_link(transport, &transfer));
        assert_ok(kind->send(transport, &transfer, source, &error), error);
        ck_assert_int_eq(awaits_link(transport, &transfer), hangs);
        ck_assert(!awaits_link(transport, &(Transfer){.lane = 0}));
    }
    kind->destroy(transport);
    link.from->backend->release(link.from, source, TRAFFIC_MAX_BYTES);
    link.to->backend->release(link.to, target, TRAFFIC_MAX_BYTES);
}
END_TEST

static size_t free_bytes(Device *device) {
    GpuInfo info;
    assert_ok(device->backend->describe_gpu(device->index, &info, &error), error);
    return info.free_bytes;
}

START_TEST(nccl_takes_all_its_memory_at_creation) {
    open_route((Route){BY_NCCL, "0120"}, 0);
    TrafficPlan plan = {links, setup.link_count, ROUNDS};
    Traffic *traffic = traffic_create(&plan, &error);
    assert_ok(traffic, error);
    Transport *transport = create_transport();
    size_t before = free_bytes(links[1].from);
    assert_ok(traffic_run(traffic, transport, &error), error);
    ck_assert_uint_eq(free_bytes(links[1].from), before);
    kind->destroy(transport);
    traffic_destroy(traffic);
}
END_TEST

static const char *const failing_calls[] = {
    "ncclGetUniqueId:1", "ncclCommInitRankConfig:2", "ncclGroupStart:2", "ncclGroupEnd:1",
    "ncclGroupEnd:2",    "ncclCommGetAsyncError:2",  "ncclSend:1",       "ncclRecv:2",
    "cudaStreamQuery:1",
};

START_TEST(a_failed_creation_says_why_and_keeps_nothing) {
    ck_assert_int_eq(setenv("CUDASIM_FAIL", failing_calls[_i], 1), 0);
    open_route((Route){BY_NCCL, "010"}, _i);
    size_t before = free_bytes(links[0].from) + free_bytes(links[0].to);
    assert_fails(kind->create(&setup, &error), error, STATUS_FAILED, "CUDASIM_FAIL");
    ck_assert_uint_eq(free_bytes(links[0].from) + free_bytes(links[0].to), before);
}
END_TEST

START_TEST(a_failed_send_stops_the_traffic) {
    ck_assert_int_eq(setenv("CUDASIM_FAIL", "ncclSend:9", 1), 0);
    open_route((Route){BY_NCCL, "010"}, 0);
    assert_fails(run_traffic(0, 0), error, STATUS_FAILED, "NCCL failed while sending");
}
END_TEST

START_TEST(an_asynchronous_error_shows_in_every_later_check) {
    ck_assert_int_eq(setenv("CUDASIM_FAIL", "ncclCommGetAsyncError:1000", 1), 0);
    open_route(routes[NCCL_ROUTES], 0);
    Transport *transport = create_transport();
    for (int look = 0; look < 1000 && kind->check(transport, &error); look++)
        continue;
    assert_fails(kind->check(transport, &error), error, STATUS_FAILED,
                 "connecting or transferring");
    kind->destroy(transport);
}
END_TEST

START_TEST(nccl_refuses_a_cpu) {
    open_route((Route){BY_NCCL, "0a"}, 0);
    assert_fails(kind->create(&setup, &error), error, STATUS_INVALID, "GPUs only");
}
END_TEST

static TCase *add_case(Suite *suite, const char *name) {
    TCase *tests = test_add_case(suite, name);
    tcase_add_checked_fixture(tests, NULL, close_devices);
    return tests;
}

/* Seeds matter only to the simulation, and on a real GPU each test takes seconds to start. */
static void add_traffic(TCase *tests, int first_route, int end_route) {
    int seeds = getenv("TRANSPORT_MANY_SEEDS") ? 8 : 1;
    for (int seed = 0; seed < seeds; seed++)
        tcase_add_loop_test(tests, messages_arrive_whole_and_in_order, seed * ROUTES + first_route,
                            seed * ROUTES + end_route);
}

static TCase *add_contract(Suite *suite, const char *name, int first_route, int end_route) {
    TCase *tests = add_case(suite, name);
    add_traffic(tests, first_route, end_route);
    tcase_add_loop_test(tests, an_abort_during_traffic_frees_every_thread, first_route, end_route);
    int end_short = end_route < LONG_ROUTES ? end_route : LONG_ROUTES;
    tcase_add_loop_test(tests, an_abort_frees_a_receiver_and_fails_later_transfers, first_route,
                        end_short);
    tcase_add_loop_test(tests, a_sender_computes_on_before_the_receive, first_route, end_short);
    tcase_add_loop_test(tests, the_probe_passes, first_route, end_short);
    return tests;
}

/* "cpu" needs no GPU, "local" and "nccl" any GPU, and "faults" the simulation. "pair" is the
 * part of "nccl" that the mutants are run against. The two for MPI need meson's settings. */
Suite *test_suite(void) {
    Suite *suite = suite_create("transport");
    tcase_add_test(add_contract(suite, "cpu", CPU_ROUTES, LOCAL_ROUTES),
                   the_probe_notices_lost_data);
    add_contract(suite, "local", LOCAL_ROUTES, MPI_ROUTES);
    if (getenv("OMPI_MCA_btl")) {
        add_contract(suite, "mpi", MPI_ROUTES, MPI_GPU_ROUTES);
        add_contract(suite, "mpi-gpus", MPI_GPU_ROUTES, NCCL_ROUTES);
    }
    tcase_add_test(add_contract(suite, "nccl", NCCL_ROUTES, ROUTES), nccl_refuses_a_cpu);
    add_traffic(add_case(suite, "pair"), NCCL_ROUTES, NCCL_ROUTES + 1);

    TCase *faults = add_case(suite, "faults");
    tcase_add_test(faults, the_probe_gives_up_on_a_hanging_link);
    tcase_add_loop_test(faults, only_a_transfer_that_both_ends_have_made_awaits_its_link, 0, 3);
    tcase_add_test(faults, nccl_takes_all_its_memory_at_creation);
    tcase_add_loop_test(faults, a_failed_creation_says_why_and_keeps_nothing, 0,
                        COUNT_OF(failing_calls));
    tcase_add_test(faults, a_failed_send_stops_the_traffic);
    tcase_add_test(faults, an_asynchronous_error_shows_in_every_later_check);
    return suite;
}
