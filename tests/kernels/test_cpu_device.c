#include <float.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernels/check/check.h"
#include "kernels/cpu/device.h"
#include "kernels/cpu/sizes.h"
#include "tests/support/test.h"

static Device *open_device(int threads, const int *cpus) {
    Error error;
    Device *device = cpu_backend.open(&(DeviceOptions){.threads = threads, .cpus = cpus}, &error);
    assert_ok(device, error);
    return device;
}

static void *allocate(Device *device, size_t bytes) {
    Error error;
    void *memory = cpu_backend.alloc(device, bytes, &error);
    assert_ok(memory, error);
    return memory;
}

START_TEST(refuses_what_it_cannot_do) {
    Error error;
    assert_fails(cpu_backend.open(&(DeviceOptions){0}, &error), error, STATUS_INVALID, "1 thread");
    Device *device = open_device(1, NULL);
    assert_fails(cpu_backend.alloc(device, (size_t)1 << 60, &error), error, STATUS_NO_FIT, "TiB");
    Matrix matrix = {NULL, DTYPE_F16, 1, 1};
    assert_fails(cpu_backend.load_matrix(device, &matrix, 0, 1, &(float){0}, &error), error,
                 STATUS_INVALID, "not f16");
    matrix = (Matrix){NULL, DTYPE_INT8, 1, MAX_INT8_INPUTS + 1};
    assert_fails(cpu_backend.load_matrix(device, &matrix, 0, 1, &(float){0}, &error), error,
                 STATUS_INVALID, "at most 131072");
    setenv(CPU_KERNELS_VARIABLE, "avx9", 1);
    assert_fails(cpu_backend.open(&(DeviceOptions){.threads = 1}, &error), error, STATUS_INVALID,
                 CPU_KERNELS_VARIABLE);
    unsetenv(CPU_KERNELS_VARIABLE);
    cpu_backend.close(device);
}
END_TEST

START_TEST(leaves_memory_untouched) {
    enum { PAGES = 4096 };
    size_t bytes = PAGES * sysconf(_SC_PAGESIZE);
    Device *device = open_device(1, NULL);
    void *memory = allocate(device, bytes);
    unsigned char resident[PAGES];
    ck_assert_int_eq(mincore(memory, bytes, resident), 0);
    for (int page = 0; page < PAGES; page++)
        ck_assert_int_eq(resident[page] & 1, 0);
    cpu_backend.release(device, memory, bytes);
    cpu_backend.close(device);
}
END_TEST

enum { PLACED_THREADS = 3 };

typedef struct {
    cpu_set_t allowed;
    float half_of_smallest;
} Placement;

static void record_placement(const void *arguments, Worker *worker) {
    Placement *placement = (Placement *)arguments + worker->thread;
    volatile float smallest = FLT_MIN;
    placement->half_of_smallest = smallest / 2;
    if (sched_getaffinity(0, sizeof placement->allowed, &placement->allowed) != 0)
        CPU_ZERO(&placement->allowed);
}

START_TEST(places_threads_even_after_a_smaller_team) {
    cpu_set_t allowed;
    ck_assert_int_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    int first = 0, last = CPU_SETSIZE - 1;
    while (!CPU_ISSET(first, &allowed))
        first++;
    while (!CPU_ISSET(last, &allowed))
        last--;
    int cpus[PLACED_THREADS] = {first, last, last};
    Device *device = open_device(PLACED_THREADS, cpus);
    cpu_backend.adopt_thread(device);
    Device *smaller = open_device(PLACED_THREADS - 1, NULL);
    team_run(&((CpuDevice *)smaller)->team, NULL, NULL);
    cpu_backend.close(smaller);

    Placement placements[PLACED_THREADS] = {0};
    team_run(&((CpuDevice *)device)->team, record_placement, placements);
    for (int i = 0; i < PLACED_THREADS; i++) {
        ck_assert_int_eq(CPU_COUNT(&placements[i].allowed), 1);
        ck_assert(CPU_ISSET(cpus[i], &placements[i].allowed));
        uint32_t bits; /* a comparison of floats would itself flush */
        memcpy(&bits, &placements[i].half_of_smallest, sizeof bits);
        ck_assert_uint_eq(bits, 0);
    }
    cpu_backend.close(device);
}
END_TEST

static void *run_products(void *error) {
    Device *device = cpu_backend.open(&(DeviceOptions){.threads = 2}, error);
    if (!device)
        return error;
    cpu_backend.adopt_thread(device);
    bool passed = true;
    for (int i = 0; passed && i < check_case_count(CHECK_FULL); i++)
        if (strstr(check_case_name(i), "linear/tall") || strstr(check_case_name(i), "linear/odd"))
            passed = check_case_run(device, DTYPE_F32, i, error);
    cpu_backend.close(device);
    return passed ? NULL : error;
}

START_TEST(devices_run_at_once) {
    pthread_t threads[2];
    Error errors[2];
    for (int i = 0; i < 2; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_products, &errors[i]), 0);
    for (int i = 0; i < 2; i++) {
        void *failure;
        ck_assert_int_eq(pthread_join(threads[i], &failure), 0);
        assert_ok(!failure, errors[i]);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("cpu-device");
    TCase *tests = test_add_case(suite, "device");
    tcase_add_test(tests, refuses_what_it_cannot_do);
    tcase_add_test(tests, leaves_memory_untouched);
    tcase_add_test(tests, places_threads_even_after_a_smaller_team);
    tcase_add_test(tests, devices_run_at_once);
    return suite;
}
