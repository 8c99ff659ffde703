#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "kernels/module.h"
#include "partition/rates_probe.h"
#include "partition/topology.h"
#include "tests/hub/scratch.h"

#define ENTRY "cache/layerspan/rates-Some_Card-f16-0.json"

static void assert_usable(Rates rates) {
    ck_assert(isfinite(rates.flops_per_second) && rates.flops_per_second > 0);
    ck_assert(isfinite(rates.bytes_per_second) && rates.bytes_per_second > 0);
    ck_assert(isfinite(rates.op_seconds) && rates.op_seconds > 0);
}

static const ProbeTiming work[PROBE_SIZES] = {{8e3, 8e3}, {8e6, 8e6}, {2e9, 11e6}};
static const Rates known[] = {{1e11, 2e10, 1e-6}, {25e12, 240e9, 3e-6}, {7e14, 2.5e12, 2e-6}};

START_TEST(the_fit_recovers_known_rates) {
    ProbeTiming timings[PROBE_SIZES];
    for (int i = 0; i < PROBE_SIZES; i++) {
        timings[i] = work[i];
        timings[i].seconds = work[i].flops / known[_i].flops_per_second +
                             work[i].bytes / known[_i].bytes_per_second + known[_i].op_seconds;
    }
    Rates fitted = rates_fit(timings);
    ck_assert_double_eq_tol(fitted.flops_per_second / known[_i].flops_per_second, 1, 1e-6);
    ck_assert_double_eq_tol(fitted.bytes_per_second / known[_i].bytes_per_second, 1, 1e-6);
    ck_assert_double_eq_tol(fitted.op_seconds / known[_i].op_seconds, 1, 1e-6);
}
END_TEST

START_TEST(the_fit_survives_contradictory_timings) {
    for (int slow = 0; slow < 1 << PROBE_SIZES; slow++) {
        ProbeTiming timings[PROBE_SIZES];
        for (int i = 0; i < PROBE_SIZES; i++)
            timings[i] = (ProbeTiming){work[i].flops, work[i].bytes, slow >> i & 1 ? 1 : 1e-9};
        assert_usable(rates_fit(timings));
    }
}
END_TEST

/* A device whose ops do nothing, so that the tests of the cache are quick. */
static int measurements;

static Device *idle_open(const DeviceOptions *options, Error *error) {
    measurements++;
    return cpu_backend.open(&(DeviceOptions){options->index, .threads = 1}, error);
}

static bool idle_load(Device *device, const Matrix *matrix, int first, int count, const float *host,
                      Error *error) {
    (void)device, (void)matrix, (void)first, (void)count, (void)host, (void)error;
    return true;
}

static bool idle_linear(Device *device, const LinearOp *op, Error *error) {
    (void)device, (void)op, (void)error;
    return true;
}

static Rates find(const char *gpu_name, Dtype dtype, int threads, bool refresh) {
    Backend idle = cpu_backend;
    idle.open = idle_open, idle.load_matrix = idle_load, idle.linear = idle_linear;
    Rates rates;
    Error error;
    assert_ok(rates_find(&idle, &(DeviceOptions){.threads = threads}, gpu_name, dtype, refresh,
                         &rates, &error),
              error);
    assert_usable(rates);
    return rates;
}

static Rates find_card(bool refresh) {
    return find("Some/Card", DTYPE_F16, 0, refresh);
}

static void enter(void) {
    scratch_enter();
    setenv("XDG_CACHE_HOME", "cache", true);
    measurements = 0;
}

static size_t count_files(const char *pattern) {
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

START_TEST(a_result_is_remembered_until_refreshed) {
    Rates first = find_card(false), second = find_card(false);
    ck_assert_int_eq(measurements, 1);
    ck_assert_mem_eq(&first, &second, sizeof first);
    first = find_card(true), second = find_card(false);
    ck_assert_int_eq(measurements, 2);
    ck_assert_mem_eq(&first, &second, sizeof first);
}
END_TEST

START_TEST(names_dtypes_and_threads_have_their_own_entries) {
    for (int pass = 0; pass < 2; pass++) {
        find("A", DTYPE_F16, 0, false);
        find("B", DTYPE_F16, 0, false);
        find("A", DTYPE_F32, 0, false);
        find(NULL, DTYPE_F32, 1, false);
        find(NULL, DTYPE_F32, 2, false);
        ck_assert_int_eq(measurements, 5);
    }
}
END_TEST

static const struct {
    const char *flops;
    long seconds_left;
    bool usable;
} entries[] = {{"5e12", 3600, true}, {"5e12", -1, false},    {"5e12", 1L << 30, false},
               {"0", 3600, false},   {"1e300", 3600, false}, {"\"fast\"", 3600, false},
               {"5e", 3600, false}};

START_TEST(an_old_or_damaged_entry_is_replaced) {
    char text[200];
    snprintf(text, sizeof text,
             "{\"flops_per_second\": %s, \"bytes_per_second\": 1e11, \"op_seconds\": 1e-6, "
             "\"expires\": %ld}",
             entries[_i].flops, time(NULL) + entries[_i].seconds_left);
    scratch_write_text(ENTRY, text);
    ck_assert_int_eq(find_card(false).flops_per_second == 5e12, entries[_i].usable);
    find_card(false);
    ck_assert_int_eq(measurements, !entries[_i].usable);
}
END_TEST

START_TEST(an_unwritable_cache_costs_only_measurements) {
    scratch_write_text(_i ? ENTRY "/obstacle" : "cache", "");
    find_card(false);
    find_card(false);
    ck_assert_int_eq(measurements, 2);
    ck_assert_uint_eq(count_files(ENTRY ".*"), 0);
}
END_TEST

START_TEST(the_home_folder_is_the_default) {
    unsetenv("XDG_CACHE_HOME");
    unsetenv("HOME");
    find_card(false);
    ck_assert_uint_eq(count_files("*"), 0);
    setenv("HOME", "home", true);
    find_card(false);
    ck_assert(scratch_exists("home/." ENTRY));
}
END_TEST

START_TEST(processes_share_the_cache) {
    enum { PROCESSES = 3 };
    find_card(false);
    for (int i = 0; i < PROCESSES; i++) {
        if (fork() != 0)
            continue;
        for (int turn = 0; turn < 10; turn++)
            find_card(turn % 2 == 0);
        _exit(measurements != 1 + 5); /* a torn entry would be measured again */
    }
    for (int i = 0, status; i < PROCESSES; i++)
        ck_assert(wait(&status) > 0 && status == 0);
    ck_assert_uint_eq(count_files("cache/layerspan/*"), 1);
}
END_TEST

static size_t allocated_bytes;

static void *counting_alloc(Device *device, size_t bytes, Error *error) {
    allocated_bytes += bytes;
    return cpu_backend.alloc(device, bytes, error);
}

START_TEST(the_cpu_is_measured_within_its_memory_without_pinning_the_caller) {
    Backend counting = cpu_backend;
    counting.alloc = counting_alloc;
    cpu_set_t before, after;
    int cpu = sched_getcpu();
    Rates rates;
    Error error;
    ck_assert_int_eq(sched_getaffinity(0, sizeof before, &before), 0);
    DeviceOptions options = {.threads = 1, .cpus = &cpu};
    assert_ok(rates_find(&counting, &options, NULL, DTYPE_F32, false, &rates, &error), error);
    assert_usable(rates);
    ck_assert_uint_gt(allocated_bytes, 64 * MIB);
    ck_assert_uint_le(allocated_bytes + 8 * MIB, rates_probe_host_bytes());
    ck_assert_int_eq(sched_getaffinity(0, sizeof after, &after), 0);
    ck_assert(CPU_EQUAL(&before, &after));
}
END_TEST

static const Backend *find_gpus(void) {
    const Backend *cuda;
    Error error;
    int count;
    assert_ok(module_find_gpus(&cuda, &count, &error), error);
    ck_assert_int_gt(count, 0);
    return cuda;
}

static size_t free_bytes(const Backend *cuda) {
    GpuInfo info;
    Error error;
    assert_ok(cuda->describe_gpu(1, &info, &error), error);
    return info.free_bytes;
}

static const ProbeShape small_shape = {2, 128, 64, .rows = 64};

START_TEST(a_gpu_is_measured_and_gets_its_memory_back) {
    setenv("CUDASIM_CAPABILITY", "80", true);
    const Backend *cuda = find_gpus();
    size_t before = free_bytes(cuda);
    ProbeResult result;
    Error error;
    assert_ok(rates_probe(cuda, &(DeviceOptions){.index = 1}, _i, &small_shape, &result, &error),
              error);
    assert_usable(result.rates);
    ck_assert_uint_eq(free_bytes(cuda), before);
}
END_TEST

static const char *const failures[] = {"cudaGraphLaunch:2", "cudaStreamBeginCapture:2",
                                       "cublasLtMatmul:2"};

START_TEST(a_failing_gpu_gives_an_error_and_its_memory_back) {
    setenv("CUDASIM_FAIL", failures[_i], true);
    const Backend *cuda = find_gpus();
    size_t before = free_bytes(cuda);
    ProbeResult result;
    Error error;
    ck_assert(
        !rates_probe(cuda, &(DeviceOptions){.index = 1}, DTYPE_F16, &small_shape, &result, &error));
    ck_assert_int_eq(error.status, STATUS_FAILED);
    ck_assert_uint_eq(free_bytes(cuda), before);
}
END_TEST

START_TEST(a_full_gpu_does_not_fit) {
    setenv("CUDASIM_MEMORY_MIB", _i ? "300" : "110", true);
    Rates rates;
    Error error;
    assert_fails(
        rates_find(find_gpus(), &(DeviceOptions){0}, "Full", DTYPE_F16, false, &rates, &error),
        error, STATUS_NO_FIT, "measuring the speed of Full");
    ck_assert(!scratch_exists("cache"));
}
END_TEST

START_TEST(simulated_gpus_sit_in_the_eight_gpu_machine) {
    setenv("CUDASIM_GPUS", "8", true);
    setenv("HWLOC_XMLFILE", MACHINES "/eight_gpus.xml", true);
    const Backend *cuda = find_gpus();
    Topology topology;
    GpuInfo info;
    Error error;
    assert_ok(topology_discover(&topology, true, &error), error);
    for (int i = 0; i < 8; i++) {
        assert_ok(cuda->describe_gpu(i, &info, &error), error);
        ck_assert(info.simulated);
        ck_assert_int_eq(topology_gpu_node(&topology, info.pci_address), i / 4);
    }
    ck_assert_str_eq(info.pci_address, "0000:74:00.0");
    topology_release(&topology);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("rates");
    TCase *host = test_add_case(suite, "host");
    tcase_add_checked_fixture(host, enter, scratch_leave);
    tcase_add_loop_test(host, the_fit_recovers_known_rates, 0, COUNT_OF(known));
    tcase_add_test(host, the_fit_survives_contradictory_timings);
    tcase_add_test(host, a_result_is_remembered_until_refreshed);
    tcase_add_test(host, names_dtypes_and_threads_have_their_own_entries);
    tcase_add_loop_test(host, an_old_or_damaged_entry_is_replaced, 0, COUNT_OF(entries));
    tcase_add_loop_test(host, an_unwritable_cache_costs_only_measurements, 0, 2);
    tcase_add_test(host, the_home_folder_is_the_default);
    tcase_add_test(host, processes_share_the_cache);
    tcase_add_test(host, the_cpu_is_measured_within_its_memory_without_pinning_the_caller);
    TCase *simulated = test_add_case(suite, "simulated");
    tcase_add_checked_fixture(simulated, enter, scratch_leave);
    tcase_add_loop_test(simulated, a_gpu_is_measured_and_gets_its_memory_back, 0, DTYPE_COUNT);
    tcase_add_loop_test(simulated, a_failing_gpu_gives_an_error_and_its_memory_back, 0,
                        COUNT_OF(failures));
    tcase_add_loop_test(simulated, a_full_gpu_does_not_fit, 0, 2);
    tcase_add_test(simulated, simulated_gpus_sit_in_the_eight_gpu_machine);
    return suite;
}
