#include "partition/topology.h"

LinkCost topology_link(const Topology *topology, const char *from_pci, const char *to_pci) {
    (void)topology;
    return from_pci || to_pci ? (LinkCost){12e9, 10e-6, "PCIe"} : (LinkCost){10e9, 1e-6, "memory"};
}

int topology_gpu_node(const Topology *topology, const char *pci) {
    (void)topology, (void)pci;
    return -1;
}

void topology_bind_near(const Topology *topology, const char *pci) {
    (void)topology, (void)pci;
}

void topology_unbind(const Topology *topology) {
    (void)topology;
}
