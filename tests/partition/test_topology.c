/* README.md describes the two machines. */
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"
#include "partition/quotas.h"
#include "tests/hub/scratch.h"

#define TWO_SOCKETS MACHINES "/two_sockets.xml"
#define EIGHT_GPUS MACHINES "/eight_gpus.xml"
#define BUS(number) "0000:" number ":00.0"

static Topology topology;

static void release(void) {
    topology_release(&topology);
    unsetenv("HWLOC_XMLFILE");
    unsetenv("HWLOC_THISSYSTEM");
}

static void discover(const char *recording, bool with_gpus) {
    Error error;
    if (recording)
        setenv("HWLOC_XMLFILE", recording, true);
    assert_ok(topology_discover(&topology, with_gpus, &error), error);
}

static cpu_set_t thread_cpus(void) {
    cpu_set_t cpus;
    ck_assert_int_eq(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    return cpus;
}

static void assert_runs_on(cpu_set_t expected) {
    cpu_set_t actual = thread_cpus();
    ck_assert(CPU_EQUAL(&actual, &expected));
}

START_TEST(this_machine_is_limited_to_the_allowed_processors) {
    cpu_set_t before = thread_cpus(), one;
    int cpu = sched_getcpu();
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    discover(NULL, _i);
    ck_assert_int_eq(sched_setaffinity(0, sizeof before, &before), 0);
    ck_assert(!topology.recorded);
    ck_assert_int_eq(topology.cores, 1);
    ck_assert_int_eq(topology.cpus[0], cpu);
    ck_assert_uint_gt(topology.available_bytes, 0);
    ck_assert_uint_le(topology.available_bytes, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}
END_TEST

START_TEST(a_recording_gives_its_own_cores_and_memory) {
    discover(TWO_SOCKETS, false);
    ck_assert(topology.recorded && !topology.owns_cores);
    ck_assert_int_eq(topology.cores, 4);
    static const int socket_by_socket[] = {0, 2, 1, 3};
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(topology.cpus[i], socket_by_socket[i]);
    ck_assert_uint_eq(topology.available_bytes, 128 * GIB);
    ck_assert_int_eq(topology_gpu_node(&topology, BUS("13")), -1);
}
END_TEST

START_TEST(a_bad_recording_is_refused) {
    Error error;
    setenv("HWLOC_XMLFILE", _i ? MACHINES "/README.md" : MACHINES "/absent.xml", true);
    assert_fails(topology_discover(&topology, true, &error), error, STATUS_INVALID,
                 "HWLOC_XMLFILE names " MACHINES);
}
END_TEST

/* GB/s: the wire's rate by the PCIe specification, times the share in docs/devices.md. */
static const struct {
    const char *machine, *from, *to, *kind;
    double rate;
} links[] = {
    {TWO_SOCKETS, NULL, NULL, "memory", 10},
    {TWO_SOCKETS, NULL, BUS("13"), "PCIe", 31.51 * 0.75},
    {TWO_SOCKETS, NULL, BUS("33"), "PCIe", 3.94 * 0.75},
    {TWO_SOCKETS, NULL, BUS("53"), "PCIe", 15.75 * 0.75},
    {TWO_SOCKETS, NULL, BUS("73"), "PCIe", 7.88 * 0.75},
    {TWO_SOCKETS, NULL, BUS("93"), "PCIe", 15.75 * 0.75},
    {TWO_SOCKETS, NULL, "", "PCIe", 15.75 * 0.75},
    {TWO_SOCKETS, BUS("13"), BUS("13"), "GPU memory", 100},
    {TWO_SOCKETS, BUS("13"), BUS("33"), "PCIe, one socket", 3.94 * 0.6},
    {TWO_SOCKETS, BUS("13"), BUS("53"), "PCIe, across sockets", 15.75 * 0.45},
    {TWO_SOCKETS, BUS("13"), BUS("93"), "PCIe", 15.75 * 0.6},
    {TWO_SOCKETS, BUS("33"), BUS("ee"), "PCIe", 3.94 * 0.6},
    {TWO_SOCKETS, "", "", "PCIe", 15.75 * 0.6},
    {EIGHT_GPUS, NULL, BUS("13"), "PCIe", 15.75 * 0.75},
    {EIGHT_GPUS, BUS("13"), BUS("14"), "PCIe switch", 31.51 * 0.75},
    {EIGHT_GPUS, BUS("14"), BUS("33"), "PCIe, one socket", 15.75 * 0.6},
    {EIGHT_GPUS, BUS("34"), BUS("53"), "PCIe, across sockets", 15.75 * 0.45},
    {EIGHT_GPUS, BUS("33"), BUS("34"), "NVLink", 50 * 0.8},
    {EIGHT_GPUS, BUS("53"), BUS("74"), "NVLink", 150 * 0.8},
};

START_TEST(links_follow_the_tree) {
    discover(links[_i].machine, true);
    LinkCost there = topology_link(&topology, links[_i].from, links[_i].to);
    LinkCost back = topology_link(&topology, links[_i].to, links[_i].from);
    ck_assert_str_eq(there.kind, links[_i].kind);
    ck_assert_double_eq_tol(there.bytes_per_second / 1e9, links[_i].rate, 0.01);
    ck_assert_double_gt(there.seconds, 0);
    ck_assert_double_eq(there.bytes_per_second, back.bytes_per_second);
}
END_TEST

START_TEST(a_zeroed_topology_knows_no_positions) {
    cpu_set_t before = thread_cpus();
    Topology empty = {0};
    ck_assert_str_eq(topology_link(&empty, BUS("13"), BUS("14")).kind, "PCIe");
    ck_assert_int_eq(topology_gpu_node(&empty, BUS("13")), -1);
    topology_bind_near(&empty, BUS("13"));
    topology_unbind(&empty);
    topology_release(&empty);
    assert_runs_on(before);
}
END_TEST

START_TEST(gpus_have_nodes_but_a_recording_binds_nothing) {
    cpu_set_t before = thread_cpus();
    discover(TWO_SOCKETS, true);
    ck_assert_int_eq(topology_gpu_node(&topology, BUS("33")), 0);
    ck_assert_int_eq(topology_gpu_node(&topology, BUS("53")), 1);
    ck_assert_int_eq(topology_gpu_node(&topology, BUS("93")), -1);
    ck_assert_int_eq(topology_gpu_node(&topology, ""), -1);
    ck_assert_int_eq(topology_gpu_node(&topology, NULL), -1);
    topology_bind_near(&topology, BUS("53"));
    assert_runs_on(before);
}
END_TEST

/* Those of `cpus` among first, first + step and so on that the test machines have. */
static cpu_set_t every(cpu_set_t cpus, int first, int step) {
    cpu_set_t chosen;
    CPU_ZERO(&chosen);
    for (int cpu = first; cpu < 8; cpu += step)
        if (CPU_ISSET(cpu, &cpus))
            CPU_SET(cpu, &chosen);
    return chosen;
}

/* HWLOC_THISSYSTEM makes this machine's first processors pass for two sockets. */
START_TEST(a_thread_moves_to_the_node_and_back) {
    cpu_set_t allowed = every(thread_cpus(), 0, 1);
    setenv("HWLOC_THISSYSTEM", "1", true);
    ck_assert_int_eq(sched_setaffinity(0, sizeof allowed, &allowed), 0);
    discover(TWO_SOCKETS, true);
    for (int node = 0; node < 2; node++) {
        cpu_set_t near = every(allowed, node, 2);
        topology_bind_near(&topology, node ? BUS("53") : BUS("13"));
        assert_runs_on(CPU_COUNT(&near) ? near : allowed);
    }
    topology_unbind(&topology);
    assert_runs_on(allowed);
}
END_TEST

START_TEST(a_thread_stays_within_the_allowed_processors) {
    cpu_set_t even = every(thread_cpus(), 0, 2);
    setenv("HWLOC_THISSYSTEM", "1", true);
    ck_assert_int_eq(sched_setaffinity(0, sizeof even, &even), 0);
    discover(TWO_SOCKETS, true);
    ck_assert_int_eq(topology_gpu_node(&topology, BUS("53")), 1);
    ck_assert_str_eq(topology_link(&topology, BUS("13"), BUS("53")).kind, "PCIe, across sockets");
    topology_bind_near(&topology, BUS("53"));
    assert_runs_on(even);
    topology_unbind(&topology);
    assert_runs_on(even);
}
END_TEST

/* Each starts from 8 cores and 4096 KiB available. */
static const struct {
    const char *files[4][2];
    size_t available_kib;
    int cores;
} quotas[] = {
    {{{"groups/a/b/memory.max", "max\n"}, {"groups/a/b/cpu.max", "max 100000\n"}}, 4096, 8},
    {{{"groups/a/b/memory.max", "3145728\n"},
      {"groups/a/b/memory.stat", "anon_thp 0\nanon 1048576\nfile 2097152\n"},
      {"groups/a/b/cpu.max", "250000 100000\n"}},
     2048,
     2},
    {{{"groups/a/b/memory.max", "3145728\n"},
      {"groups/a/memory.max", "1048576\n"},
      {"groups/cpu.max", "50000 100000\n"}},
     1024,
     1},
    {{{"groups/memory.max", "1024\n"}, {"groups/memory.stat", "anon 4096\n"}}, 0, 8},
    {{{"groups/memory/memory.limit_in_bytes", "2097152\n"},
      {"groups/memory/memory.stat", "rss 1\ntotal_rss 1048576\n"},
      {"groups/cpu/cpu.cfs_quota_us", "300000\n"},
      {"groups/cpu/cpu.cfs_period_us", "100000\n"}},
     1024,
     3},
    {{{"groups/memory/job/step/memory.limit_in_bytes", "9223372036854771712\n"},
      {"groups/memory/job/memory.limit_in_bytes", "3145728\n"},
      {"groups/memory/job/memory.stat", "total_rss 1048576\ntotal_shmem 524288\n"}},
     1536,
     8},
};

START_TEST(control_groups_limit_memory_and_cores) {
    scratch_write_text("proc/meminfo", "MemTotal: 8192 kB\nMemAvailable:    4096 kB\n");
    scratch_write_text("proc/self/cgroup",
                       "3:cpu,cpuacct:/job/step\n2:memory:/job/step\n1:name=other:/c\n0::/a/b\n");
    for (int i = 0; i < 4 && quotas[_i].files[i][0]; i++)
        scratch_write_text(quotas[_i].files[i][0], quotas[_i].files[i][1]);
    Topology host = {.available_bytes = GIB, .cores = 8, .owns_cores = true};
    Error error;
    assert_ok(quotas_apply(&host, "/proc/self/cwd/proc", "/proc/self/cwd/groups", &error), error);
    ck_assert_uint_eq(host.available_bytes, quotas[_i].available_kib * KIB);
    ck_assert_int_eq(host.cores, quotas[_i].cores);
    ck_assert_int_eq(host.owns_cores, host.cores == 8);
}
END_TEST

/* ASan has mapped terabytes by now, so the limit is set from what is mapped. */
START_TEST(a_limit_on_addresses_bounds_the_memory) {
    size_t pages;
    FILE *sizes = fopen("/proc/self/statm", "re");
    ck_assert_int_eq(fscanf(sizes, "%zu", &pages), 1);
    fclose(sizes);
    struct rlimit limit = {pages * getpagesize() + GIB, RLIM_INFINITY};
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &limit), 0);
    Topology host = {.available_bytes = 8 * GIB, .cores = 2};
    Error error;
    assert_ok(quotas_apply_address_limits(&host, &error), error);
    ck_assert_uint_gt(host.available_bytes, GIB / 2);
    ck_assert_uint_lt(host.available_bytes, GIB);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("topology");
    TCase *layout = test_add_case(suite, "layout");
    tcase_add_checked_fixture(layout, NULL, release);
    tcase_add_loop_test(layout, this_machine_is_limited_to_the_allowed_processors, 0, 2);
    tcase_add_test(layout, a_recording_gives_its_own_cores_and_memory);
    tcase_add_loop_test(layout, a_bad_recording_is_refused, 0, 2);
    tcase_add_loop_test(layout, links_follow_the_tree, 0, COUNT_OF(links));
    tcase_add_test(layout, a_zeroed_topology_knows_no_positions);
    tcase_add_test(layout, gpus_have_nodes_but_a_recording_binds_nothing);
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_ISSET(0, &allowed)) {
        tcase_add_test(layout, a_thread_moves_to_the_node_and_back);
        tcase_add_test(layout, a_thread_stays_within_the_allowed_processors);
    } else {
        fputs("binding is not tested: processor 0 is not allowed\n", stderr);
    }
    TCase *groups = test_add_case(suite, "quotas");
    tcase_add_checked_fixture(groups, scratch_enter, scratch_leave);
    tcase_add_loop_test(groups, control_groups_limit_memory_and_cores, 0, COUNT_OF(quotas));
    tcase_add_test(groups, a_limit_on_addresses_bounds_the_memory);
    return suite;
}
