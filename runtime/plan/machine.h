/* The places that a plan may use: what the user asked for, checked against what is there. */
#pragma once

#include "partition/topology.h"
#include "runtime/config/device_list.h"

/* One entry of --devices. Several places may be parts of one device. */
typedef struct {
    char name[32]; /* "cpu", "cuda:0", or a card's name */
    bool is_gpu;
    bool assumed; /* described by a named card, not by hardware */
    int index;    /* of the GPU, or NO_GPU_INDEX */
    GpuInfo gpu;
    size_t cap_bytes; /* 0 for none */
    Dtype dtype;
} Place;

typedef enum { TRANSPORT_AUTO, TRANSPORT_NCCL, TRANSPORT_LOCAL } TransportChoice;

typedef struct {
    Topology host;
    int threads;
    const Backend *cuda; /* NULL unless a GPU is present and wanted */
    TransportChoice transport;
    Place places[MAX_STAGES];
    int place_count;
} Machine;

/* With `may_assume`, a GPU that is absent but named as a card is described from that card. */
bool machine_discover(const Options *options, bool may_assume, Machine *machine, Error *error);

/* Whether two places draw on the same memory. */
bool machine_same_device(const Place *a, const Place *b);

bool machine_links_by_nccl(const Machine *machine, const Place *from, const Place *to);
