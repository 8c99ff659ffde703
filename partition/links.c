/* Estimates the cost of a transfer from where its ends sit in the PCI tree. */
#include <hwloc.h>
#include <math.h>
#include <string.h>

#include "partition/topology.h"

/* Bytes per second in one direction, after line coding. */
#define PCIE1_LANE 0.25e9
#define PCIE3_LANE (1e9 * 128 / 130)
#define PCIE3_X16 (16 * PCIE3_LANE)

typedef struct {
    const char *kind;
    double share; /* of the wire's rate that payload gets */
    double seconds;
} Route;

/* Assumed figures, not measured ones. */
static const Route nvlink = {"NVLink", 0.8, 8e-6};
static const Route to_host = {"PCIe", 0.75, 10e-6};
static const Route one_switch = {"PCIe switch", 0.75, 10e-6};
static const Route one_socket = {"PCIe, one socket", 0.6, 15e-6};
static const Route unplaced = {"PCIe", 0.6, 15e-6};
static const Route across_sockets = {"PCIe, across sockets", 0.45, 20e-6};
static const LinkCost host_copy = {10e9, 1e-6, "memory"};
static const LinkCost gpu_copy = {100e9, 5e-6, "GPU memory"};

static LinkCost cost_of(const Route *route, double wire_bytes_per_second) {
    return (LinkCost){route->share * wire_bytes_per_second, route->seconds, route->kind};
}

static bool is_pci_bridge(hwloc_obj_t object) {
    return object && object->type == HWLOC_OBJ_BRIDGE &&
           object->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI;
}

/* hwloc gives a link's present rate, and an idle card drops to PCIe 1. The rates of PCIe 1 and 2
 * are whole multiples of a PCIe 1 lane's, later ones are not; such lanes are counted as PCIe 3. */
static double card_rate(hwloc_obj_t gpu) {
    double rate = gpu->attr->pcidev.linkspeed * 1e9, lanes = rate / PCIE1_LANE;
    if (!(rate > 0))
        return PCIE3_X16; /* a virtual machine hides it */
    return lanes == floor(lanes) ? fmin(lanes, 16) * PCIE3_LANE : rate;
}

/* The slowest link from a GPU up to `top`, or up to the host for NULL. */
static double path_rate(hwloc_obj_t gpu, hwloc_obj_t top) {
    if (!gpu)
        return PCIE3_X16;
    double rate = card_rate(gpu);
    /* The port just above the card reports the card's own link. */
    for (hwloc_obj_t port = gpu->parent; port != top && is_pci_bridge(port); port = port->parent)
        if (port != gpu->parent && port->attr->bridge.upstream.pci.linkspeed > 0)
            rate = fmin(rate, port->attr->bridge.upstream.pci.linkspeed * 1e9);
    return rate;
}

static hwloc_obj_t shared_switch(hwloc_obj_t a, hwloc_obj_t b) {
    for (hwloc_obj_t above_a = a->parent; is_pci_bridge(above_a); above_a = above_a->parent)
        for (hwloc_obj_t above_b = b->parent; is_pci_bridge(above_b); above_b = above_b->parent)
            if (above_a == above_b)
                return above_a;
    return NULL;
}

static hwloc_obj_t socket_of(hwloc_topology_t layout, hwloc_obj_t gpu) {
    if (hwloc_get_nbobjs_by_type(layout, HWLOC_OBJ_PACKAGE) == 1 &&
        hwloc_get_nbobjs_by_type(layout, HWLOC_OBJ_NUMANODE) == 1)
        return hwloc_get_obj_by_type(layout, HWLOC_OBJ_PACKAGE, 0);
    while (gpu && gpu->type != HWLOC_OBJ_PACKAGE)
        gpu = gpu->parent;
    return gpu;
}

/* The matrix lists each GPU by the driver's device beneath it. */
static int matrix_index(const struct hwloc_distances_s *matrix, hwloc_obj_t gpu) {
    for (unsigned i = 0; i < matrix->nbobjs; i++)
        if (matrix->objs[i] && matrix->objs[i]->parent == gpu)
            return (int)i;
    return -1;
}

/* Direct or through NVSwitches; 0 where hwloc knows of none. */
static double nvlink_rate(hwloc_topology_t layout, hwloc_obj_t a, hwloc_obj_t b) {
    struct hwloc_distances_s *matrix;
    unsigned count = 1;
    if (hwloc_distances_get_by_name(layout, "NVLinkBandwidth", &count, &matrix, 0) || !count)
        return 0;
    int from = matrix_index(matrix, a), to = matrix_index(matrix, b);
    double megabytes = 0;
    if (from >= 0 && to >= 0) {
        const hwloc_uint64_t *value = &matrix->values[from * matrix->nbobjs + to];
        if (!*value) /* some versions of the closure overwrite direct links */
            (void)hwloc_distances_transform(layout, matrix,
                                            HWLOC_DISTANCES_TRANSFORM_TRANSITIVE_CLOSURE, NULL, 0);
        megabytes = (double)*value;
    }
    hwloc_distances_release(layout, matrix);
    return megabytes * 1e6;
}

static LinkCost between_gpus(hwloc_topology_t layout, hwloc_obj_t a, hwloc_obj_t b) {
    double rate = nvlink_rate(layout, a, b);
    if (rate > 0)
        return cost_of(&nvlink, rate);
    hwloc_obj_t top = shared_switch(a, b);
    hwloc_obj_t socket_a = socket_of(layout, a), socket_b = socket_of(layout, b);
    rate = fmin(path_rate(a, top), path_rate(b, top));
    if (top)
        return cost_of(&one_switch, rate);
    if (!socket_a || !socket_b)
        return cost_of(&unplaced, rate);
    return cost_of(socket_a == socket_b ? &one_socket : &across_sockets, rate);
}

static hwloc_obj_t find_gpu(const Topology *topology, const char *pci) {
    return topology->layout ? hwloc_get_pcidev_by_busidstring(topology->layout, pci) : NULL;
}

LinkCost topology_link(const Topology *topology, const char *from_pci, const char *to_pci) {
    if (!from_pci && !to_pci)
        return host_copy;
    if (!from_pci || !to_pci)
        return cost_of(&to_host, path_rate(find_gpu(topology, from_pci ? from_pci : to_pci), NULL));
    if (from_pci[0] && strcmp(from_pci, to_pci) == 0)
        return gpu_copy;
    hwloc_obj_t from = find_gpu(topology, from_pci), to = find_gpu(topology, to_pci);
    if (from && to)
        return between_gpus(topology->layout, from, to);
    return cost_of(&unplaced, fmin(path_rate(from, NULL), path_rate(to, NULL)));
}
