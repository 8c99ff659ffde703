#include "partition/topology.h"

#include <hwloc.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

/* Word `index` of the first line that starts with `label`; -1 if absent or not a number. */
static long long read_number(const char *folder, const char *file, const char *label, int index) {
    char path[2 * PATH_MAX], line[256];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    FILE *stream = fopen(path, "re");
    if (!stream)
        return -1;
    long long number = -1;
    while (fgets(line, sizeof line, stream)) {
        if (strncmp(line, label, strlen(label)) != 0)
            continue;
        char *end = line + strlen(label), *start = end;
        for (int i = 0; i <= index; i++)
            number = strtoll(start = end, &end, 10);
        number = end == start ? -1 : number;
        break;
    }
    fclose(stream);
    return number;
}

static void limit_memory(Topology *topology, long long limit_bytes, long long held_bytes) {
    if (limit_bytes >= 0)
        topology->available_bytes =
            MIN(topology->available_bytes, (size_t)MAX(limit_bytes - MAX(held_bytes, 0), 0));
}

static void limit_cores(Topology *topology, long long quota, long long period) {
    if (quota <= 0 || period <= 0 || quota / period >= topology->cores)
        return;
    topology->cores = (int)MAX(quota / period, 1);
    topology->owns_cores = false;
}

/* hwloc follows a control group's processor set, but not its memory limit or processor quota. */
static void apply_control_groups(Topology *topology) {
    static const char root[] = "/sys/fs/cgroup";
    char line[PATH_MAX - sizeof root], group[PATH_MAX];
    snprintf(group, sizeof group, "%s", root);
    FILE *stream = fopen("/proc/self/cgroup", "re");
    while (stream && fgets(line, sizeof line, stream))
        if (strncmp(line, "0::/", 4) == 0)
            snprintf(group, sizeof group, "%s%.*s", root, (int)strcspn(line + 3, "\n"), line + 3);
    if (stream)
        fclose(stream);
    for (; strlen(group) >= strlen(root); *strrchr(group, '/') = '\0') {
        limit_memory(topology, read_number(group, "memory.max", "", 0),
                     read_number(group, "memory.stat", "anon ", 0));
        limit_cores(topology, read_number(group, "cpu.max", "", 0),
                    read_number(group, "cpu.max", "", 1));
    }
    /* Version 1, as a container sees it. */
    limit_memory(topology, read_number(root, "memory/memory.limit_in_bytes", "", 0),
                 read_number(root, "memory/memory.stat", "total_rss ", 0));
    limit_cores(topology, read_number(root, "cpu/cpu.cfs_quota_us", "", 0),
                read_number(root, "cpu/cpu.cfs_period_us", "", 0));
}

void topology_release(Topology *topology) {
    topology->layout = NULL;
}

bool topology_discover(Topology *topology, bool with_gpus, Error *error) {
    (void)with_gpus;
    *topology = (Topology){0};
    hwloc_topology_t machine;
    if (hwloc_topology_init(&machine))
        return error_set(error, STATUS_FAILED, "hwloc cannot start: %m");
    if (hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM |
                                              HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING) ||
        hwloc_topology_load(machine)) {
        error_format(error, STATUS_FAILED, "hwloc cannot read this machine's layout: %m");
        hwloc_topology_destroy(machine);
        return false;
    }
    int depth = hwloc_get_type_or_below_depth(machine, HWLOC_OBJ_CORE);
    topology->cores = MIN((int)hwloc_get_nbobjs_by_depth(machine, depth), MAX_THREADS);
    topology->owns_cores = true;
    for (int i = 0; i < topology->cores; i++)
        topology->cpus[i] = hwloc_bitmap_first(hwloc_get_obj_by_depth(machine, depth, i)->cpuset);
    topology->available_bytes = hwloc_get_root_obj(machine)->total_memory;
    hwloc_topology_destroy(machine);

    limit_memory(topology, read_number("/proc", "meminfo", "MemAvailable:", 0) * (long long)KIB, 0);
    apply_control_groups(topology);
    return true;
}
