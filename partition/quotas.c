#include "partition/quotas.h"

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

static void apply_control_groups(Topology *topology, const char *proc, const char *root) {
    char line[PATH_MAX / 2], group[PATH_MAX];
    snprintf(line, sizeof line, "%s/self/cgroup", proc);
    snprintf(group, sizeof group, "%s", root);
    FILE *stream = fopen(line, "re");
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

void quotas_apply(Topology *topology, const char *proc, const char *groups) {
    limit_memory(topology, read_number(proc, "meminfo", "MemAvailable:", 0) * (long long)KIB, 0);
    apply_control_groups(topology, proc, groups);
}

double quotas_waited_seconds(void) {
    return (double)MAX(read_number("/proc/thread-self", "schedstat", "", 1), 0) * 1e-9;
}
