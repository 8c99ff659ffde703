#include "runtime/cli/unbind.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Open MPI 4 passes its options on like this. Version 5 keeps them to itself. */
static bool binding_was_chosen(void) {
    const char *mapping = getenv("OMPI_MCA_rmaps_base_mapping_policy");
    return getenv("OMPI_MCA_hwloc_base_binding_policy") || getenv("OMPI_MCA_hwloc_base_cpu_set") ||
           getenv("OMPI_MCA_hwloc_base_cpu_list") || getenv("OMPI_MCA_orte_rankfile") ||
           getenv("OMPI_MCA_rmaps_rank_file_path") || (mapping && strcasestr(mapping, ":pe=")) ||
           getenv("LAYERSPAN_KEEP_BINDING");
}

/* It gives each rank a process group, so a script in between does not hide it. 0 if unknown. */
static pid_t find_launcher(void) {
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", (int)getpgrp());
    FILE *stream = fopen(line, "re");
    pid_t parent = 0;
    while (stream && fgets(line, sizeof line, stream))
        if (strncmp(line, "PPid:", 5) == 0)
            parent = (pid_t)strtol(line + 5, NULL, 10);
    if (stream)
        fclose(stream);
    return parent;
}

void unbind_from_launcher(char **arguments) {
    cpu_set_t before, wanted, after;
    char program[PATH_MAX];
    if (getenv("OMPI_COMM_WORLD_SIZE") && !binding_was_chosen() &&
        sched_getaffinity(0, sizeof before, &before) == 0 &&
        sched_getaffinity(find_launcher(), sizeof wanted, &wanted) == 0 &&
        !CPU_EQUAL(&wanted, &before) && sched_setaffinity(0, sizeof wanted, &wanted) == 0 &&
        sched_getaffinity(0, sizeof after, &after) == 0 && !CPU_EQUAL(&after, &before) &&
        realpath("/proc/self/exe", program))
        execv(program, arguments);
}
