/* Loads the host's layout, and places threads on it. */
#include "partition/topology.h"

#include <hwloc.h>
#include <sched.h>
#include <sys/param.h>

#include "base/memory.h"
#include "partition/quotas.h"

/* These start other drivers or contact a display, and add nothing that is needed here. "pci" is
 * libpciaccess, which leaks; hwloc's Linux component reads the PCI tree itself. */
static void skip_slow_components(hwloc_topology_t layout) {
    static const char *const names[] = {"pci", "gl", "opencl", "cuda", "rsmi", "levelzero"};
    for (size_t i = 0; i < COUNT_OF(names); i++) /* fails for one that is not installed */
        (void)hwloc_topology_set_components(layout, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                            names[i]);
}

static bool load(hwloc_topology_t layout, bool with_gpus, Error *error) {
    /* Left to hwloc, a recording that it cannot open would silently give this machine. */
    const char *recording = getenv("HWLOC_XMLFILE");
    bool has_recording = recording && recording[0];
    skip_slow_components(layout);
    if (!(has_recording && hwloc_topology_set_xml(layout, recording)) &&
        !(with_gpus &&
          hwloc_topology_set_io_types_filter(layout, HWLOC_TYPE_FILTER_KEEP_IMPORTANT)) &&
        !hwloc_topology_set_flags(layout, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING) &&
        !hwloc_topology_load(layout))
        return true;
    if (has_recording)
        return error_set(error, STATUS_INVALID,
                         "HWLOC_XMLFILE names %s, which hwloc cannot load; record a machine with "
                         "`lstopo FILE.xml` from hwloc 2",
                         recording);
    return error_set(error, STATUS_FAILED, "hwloc cannot read this machine's layout: %m");
}

/* Nodes that are left without processors stay, so their GPUs keep their position. */
static bool keep_allowed_cpus(hwloc_topology_t layout, Error *error) {
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
    bool kept = allowed && !hwloc_get_cpubind(layout, allowed, HWLOC_CPUBIND_PROCESS) &&
                !hwloc_topology_restrict(layout, allowed, HWLOC_RESTRICT_FLAG_ADAPT_IO) &&
                !hwloc_topology_refresh(layout);
    if (!kept)
        error_format(error, STATUS_FAILED, "hwloc cannot find this process's processors: %m");
    hwloc_bitmap_free(allowed);
    return kept;
}

static bool describe(Topology *topology, bool with_gpus, Error *error) {
    hwloc_topology_t layout = topology->layout;
    topology->recorded = !hwloc_topology_is_thissystem(layout);
    if (!topology->recorded && !keep_allowed_cpus(layout, error))
        return false;
    int depth = hwloc_get_type_or_below_depth(layout, HWLOC_OBJ_CORE);
    topology->cores = MIN((int)hwloc_get_nbobjs_by_depth(layout, depth), MAX_THREADS);
    topology->owns_cores = !topology->recorded;
    for (int i = 0; i < topology->cores; i++)
        topology->cpus[i] = hwloc_bitmap_first(hwloc_get_obj_by_depth(layout, depth, i)->cpuset);
    topology->available_bytes = hwloc_get_root_obj(layout)->total_memory;
    return topology->recorded || (quotas_apply(topology, "/proc", "/sys/fs/cgroup", error) &&
                                  (with_gpus || quotas_apply_address_limits(topology, error)));
}

bool topology_discover(Topology *topology, bool with_gpus, Error *error) {
    *topology = (Topology){0};
    if (hwloc_topology_init(&topology->layout))
        return error_set(error, STATUS_FAILED, "hwloc cannot start: %m");
    if (load(topology->layout, with_gpus, error) && describe(topology, with_gpus, error))
        return true;
    topology_release(topology);
    return false;
}

void topology_release(Topology *topology) {
    if (topology->layout)
        hwloc_topology_destroy(topology->layout);
    topology->layout = NULL;
}

/* A GPU whose firmware names no node hangs from the whole machine. */
static hwloc_obj_t gpu_node(const Topology *topology, const char *pci) {
    hwloc_topology_t layout = topology->layout;
    hwloc_obj_t gpu = layout && pci ? hwloc_get_pcidev_by_busidstring(layout, pci) : NULL;
    if (!gpu)
        return NULL;
    hwloc_obj_t owner = hwloc_get_non_io_ancestor_obj(layout, gpu);
    if (!owner->parent && hwloc_bitmap_weight(owner->nodeset) > 1)
        return NULL;
    return hwloc_get_numanode_obj_by_os_index(layout, hwloc_bitmap_first(owner->nodeset));
}

int topology_gpu_node(const Topology *topology, const char *pci) {
    hwloc_obj_t node = gpu_node(topology, pci);
    return node ? (int)node->os_index : -1;
}

static _Thread_local bool bound_cpus, bound_memory;
static _Thread_local cpu_set_t earlier_cpus; /* the thread may be the embedding program's */

/* A policy that the user set, as with numactl, is left alone. */
static bool has_default_memory_policy(hwloc_topology_t layout) {
    hwloc_bitmap_t nodes = hwloc_bitmap_alloc();
    hwloc_membind_policy_t policy;
    bool known = nodes && !hwloc_get_membind(layout, nodes, &policy,
                                             HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET);
    hwloc_bitmap_free(nodes);
    return known && policy == HWLOC_MEMBIND_FIRSTTOUCH;
}

/* Without HWLOC_MEMBIND_STRICT, a full node spills over to the others. */
static bool prefer_memory(hwloc_topology_t layout, hwloc_obj_t owner,
                          hwloc_membind_policy_t policy) {
    return !hwloc_set_membind(layout, owner->nodeset, policy,
                              HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET);
}

void topology_bind_near(const Topology *topology, const char *pci) {
    topology_unbind(topology);
    hwloc_topology_t layout = topology->layout;
    hwloc_obj_t node = gpu_node(topology, pci);
    if (!node || topology->recorded || hwloc_get_nbobjs_by_type(layout, HWLOC_OBJ_NUMANODE) < 2)
        return;
    /* hwloc refuses the empty set of a node on which this process may not run. */
    bound_cpus = !sched_getaffinity(0, sizeof earlier_cpus, &earlier_cpus) &&
                 !hwloc_set_cpubind(layout, node->cpuset, HWLOC_CPUBIND_THREAD);
    bound_memory =
        has_default_memory_policy(layout) && prefer_memory(layout, node, HWLOC_MEMBIND_BIND);
}

void topology_unbind(const Topology *topology) {
    hwloc_topology_t layout = topology->layout;
    if (!layout)
        return;
    hwloc_obj_t machine = hwloc_get_root_obj(layout);
    if (bound_cpus)
        (void)sched_setaffinity(0, sizeof earlier_cpus, &earlier_cpus);
    if (bound_memory)
        (void)prefer_memory(layout, machine, HWLOC_MEMBIND_DEFAULT);
    bound_cpus = bound_memory = false;
}
