#include "partition/quotas.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/files.h"
#include "base/memory.h"

typedef struct {
    Topology *topology;
    Error failure; /* a limit that cannot be read must not pass for none */
} Survey;

static void note_failure(Survey *survey, const char *path) {
    if (errno != ENOENT && errno != ENOTDIR && errno != EACCES)
        files_failed("read", path, &survey->failure);
}

static bool conclude(const Survey *survey, Error *error) {
    if (survey->failure.status)
        *error = survey->failure;
    return !survey->failure.status;
}

/* Leaves the first line that holds `label` in `line`, and returns what follows the label. */
static char *find_line(Survey *survey, const char *folder, const char *file, const char *label,
                       char line[static PATH_MAX]) {
    char path[3 * PATH_MAX], *found = NULL;
    snprintf(path, sizeof path, "%s/%s", folder, file);
    FILE *stream = fopen(path, "re");
    while (stream && !found && fgets(line, PATH_MAX, stream))
        found = strstr(line, label);
    if (!stream || ferror(stream))
        note_failure(survey, path);
    if (stream)
        fclose(stream);
    return found ? found + strlen(label) : NULL;
}

/* Word `index` after the label; -1 if absent or not a number. */
static long long read_number(Survey *survey, const char *folder, const char *file,
                             const char *label, int index) {
    char line[PATH_MAX], *end = find_line(survey, folder, file, label, line), *start = end;
    long long number = -1;
    for (int i = 0; end && i <= index; i++)
        number = strtoll(start = end, &end, 10);
    return end == start ? -1 : number;
}

static void limit_memory(Topology *topology, long long limit_bytes, long long held_bytes) {
    if (limit_bytes >= 0)
        topology->available_bytes =
            MIN(topology->available_bytes, (size_t)MAX(limit_bytes - held_bytes, 0));
}

/* The kernel can drop a group's cached files, but not its own pages or those in a tmpfs. */
static void limit_group_memory(Survey *survey, const char *group, const char *limit_file,
                               const char *own, const char *shared) {
    long long limit_bytes = read_number(survey, group, limit_file, "", 0);
    if (limit_bytes < 0)
        return;
    long long own_bytes = read_number(survey, group, "memory.stat", own, 0);
    long long shared_bytes = read_number(survey, group, "memory.stat", shared, 0);
    limit_memory(survey->topology, limit_bytes, MAX(own_bytes, 0) + MAX(shared_bytes, 0));
}

static void limit_cores(Topology *topology, long long quota, long long period) {
    if (quota <= 0 || period <= 0 || quota / period >= topology->cores)
        return;
    topology->cores = (int)MAX(quota / period, 1);
    topology->owns_cores = false;
}

static void apply_version_2(Survey *survey, const char *group) {
    limit_group_memory(survey, group, "memory.max", "anon ", "shmem ");
    limit_cores(survey->topology, read_number(survey, group, "cpu.max", "", 0),
                read_number(survey, group, "cpu.max", "", 1));
}

static void apply_version_1_memory(Survey *survey, const char *group) {
    limit_group_memory(survey, group, "memory.limit_in_bytes", "total_rss ", "total_shmem ");
}

static void apply_version_1_cpu(Survey *survey, const char *group) {
    limit_cores(survey->topology, read_number(survey, group, "cpu.cfs_quota_us", "", 0),
                read_number(survey, group, "cpu.cfs_period_us", "", 0));
}

/* `label` is from /proc/self/cgroup. Some distributions mount cpu and cpuacct together. */
static const struct {
    const char *label, *mount;
    void (*apply)(Survey *survey, const char *group);
} hierarchies[] = {
    {"0::", "", apply_version_2},
    {":memory:", "/memory", apply_version_1_memory},
    {":cpu:", "/cpu", apply_version_1_cpu},
    {":cpu,cpuacct:", "/cpu", apply_version_1_cpu},
};

bool quotas_apply(Topology *topology, const char *proc, const char *groups, Error *error) {
    Survey survey = {topology};
    limit_memory(topology,
                 read_number(&survey, proc, "meminfo", "MemAvailable:", 0) * (long long)KIB, 0);
    for (size_t h = 0; h < COUNT_OF(hierarchies); h++) {
        char line[PATH_MAX], group[2 * PATH_MAX];
        const char *own = find_line(&survey, proc, "self/cgroup", hierarchies[h].label, line);
        if (!own)
            continue;
        size_t root = strlen(groups) + strlen(hierarchies[h].mount);
        snprintf(group, sizeof group, "%s%s%.*s", groups, hierarchies[h].mount,
                 (int)strcspn(own, "\n"), own);
        /* A parent's limit holds too, and a container may see its own group as the root. */
        for (; strlen(group) >= root; *strrchr(group, '/') = '\0')
            hierarchies[h].apply(&survey, group);
    }
    return conclude(&survey, error);
}

static void limit_addresses(Survey *survey, int resource, const char *label, size_t thread_bytes) {
    enum { OTHER_THREADS = 2 };
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur > LLONG_MAX)
        return;
    size_t held_bytes = MAX(read_number(survey, "/proc/self", "status", label, 0), 0) * KIB +
                        (survey->topology->cores + OTHER_THREADS) * thread_bytes;
    limit_memory(survey->topology, (long long)limit.rlim_cur, (long long)held_bytes);
}

bool quotas_apply_address_limits(Topology *topology, Error *error) {
    /* What glibc maps for a thread. Of its heap, only the part in use counts as data. */
    const size_t stack_bytes = 8 * MIB, heap_bytes = 64 * MIB;
    Survey survey = {topology};
    limit_addresses(&survey, RLIMIT_AS, "VmSize:", stack_bytes + heap_bytes);
    limit_addresses(&survey, RLIMIT_DATA, "VmData:", stack_bytes);
    return conclude(&survey, error);
}

double quotas_waited_seconds(void) {
    long long waited_ns = read_number(&(Survey){0}, "/proc/thread-self", "schedstat", "", 1);
    return (double)MAX(waited_ns, 0) * 1e-9;
}
