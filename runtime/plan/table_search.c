#include "runtime/plan/table_search.h"

#include <math.h>
#include <sys/param.h>

/* The work of searching orders: that of 10 devices with 256 layers, or 8 with 572. */
#define MOST_ORDER_STEPS (10 * 0x1p10 * 256 * 256)
/* Sums of the same times differ by rounding. */
#define SAME_TIME (1 + 1e-12)

bool table_search_tries_orders(const TableSearch *search) {
    double layers = search->table->count;
    return search->device_count <= MAX_ORDERED_HOSTS &&
           ldexp(search->device_count, search->device_count) * layers * layers <= MOST_ORDER_STEPS;
}

static void set_costs(const TableSearch *search, int64_t batch, bool timed) {
    const CostTable *table = search->table;
    for (int i = 0; i < table->count; i++) {
        const TableLayer *layer = &table->layers[i];
        /* Held just above any capacity, so that sums cannot overflow. */
        size_t bytes =
            (size_t)fmin((double)layer->bytes + (double)layer->item_bytes * (double)batch, 0x1p51);
        for (int d = 0; d < search->device_count; d++)
            search->costs[d * table->count + i] =
                (LayerCost){bytes, timed ? layer->time / search->devices[d].speed : 0};
    }
}

static PartitionHost host_of(const TableSearch *search, int device) {
    const TableDevice *own = &search->devices[device];
    return (PartitionHost){own->capacity_bytes, own->reserve_bytes, 1,
                           search->costs + device * search->table->count};
}

/* Fills in the ends and the bottleneck of a cut whose devices are chosen. */
static bool cut_in_order(const TableSearch *search, TableCut *cut, size_t *shortfall_bytes) {
    PartitionHost hosts[MAX_STAGES];
    PartitionScore score;
    for (int s = 0; s < cut->count; s++)
        hosts[s] = host_of(search, cut->devices[s]);
    if (!partition_search(hosts, cut->count, search->table->count, PARTITION_BOTTLENECK, cut->ends,
                          &score, search->error))
        return false;
    cut->bottleneck = score.seconds;
    *shortfall_bytes = score.shortfall_bytes;
    return true;
}

static int most_stages(const TableSearch *search) {
    return search->stages ? search->stages : MIN(search->device_count, search->table->count);
}

static TableCut first_devices(int count) {
    TableCut cut = {.count = count};
    for (int s = 0; s < count; s++)
        cut.devices[s] = s;
    return cut;
}

/* Leaves the ends unset. */
static bool choose_order(const TableSearch *search, TableCut *cut) {
    static const double free_links[MAX_ORDERED_HOSTS * MAX_ORDERED_HOSTS];
    PartitionHost hosts[MAX_ORDERED_HOSTS];
    PartitionOrder order;
    for (int d = 0; d < search->device_count; d++)
        hosts[d] = host_of(search, d);
    if (!partition_order_between(hosts, search->device_count, search->table->count, free_links,
                                 search->stages, most_stages(search), INFINITY, &order,
                                 search->error))
        return false;
    *cut = (TableCut){.count = order.count};
    for (int s = 0; s < order.count; s++)
        cut->devices[s] = order.hosts[s];
    return true;
}

static bool find_cut(const TableSearch *search, TableCut *cut) {
    size_t shortfall_bytes = 0;
    *cut = first_devices(most_stages(search));
    if ((table_search_tries_orders(search) && !choose_order(search, cut)) ||
        (cut->count && !cut_in_order(search, cut, &shortfall_bytes)))
        return false;
    if (shortfall_bytes)
        cut->count = 0;
    return true;
}

bool table_search_any(const TableSearch *search, int64_t batch, TableCut *cut) {
    set_costs(search, batch, false);
    return find_cut(search, cut);
}

static bool prefer_if_equal(const TableSearch *search, TableCut rival, TableCut *cut) {
    size_t shortfall_bytes;
    if (!cut_in_order(search, &rival, &shortfall_bytes))
        return false;
    if (!shortfall_bytes && rival.bottleneck <= cut->bottleneck * SAME_TIME)
        *cut = rival;
    return true;
}

typedef bool Precedes(const TableSearch *search, int a, int b);

static bool is_given_before(const TableSearch *search, int a, int b) {
    (void)search;
    return a < b;
}

static bool is_earlier_twin(const TableSearch *search, int a, int b) {
    const TableDevice *x = &search->devices[a], *y = &search->devices[b];
    return a < b && x->capacity_bytes == y->capacity_bytes &&
           x->reserve_bytes == y->reserve_bytes && x->speed == y->speed;
}

static bool is_larger(const TableSearch *search, int a, int b) {
    return search->devices[a].capacity_bytes > search->devices[b].capacity_bytes;
}

/* Not qsort: twins are only partly ordered, and the other devices must stay where they are. */
static TableCut sorted(const TableSearch *search, TableCut cut, Precedes *precedes) {
    for (int s = 0; s < cut.count; s++) {
        for (int later = s + 1; later < cut.count; later++) {
            int device = cut.devices[later];
            if (precedes(search, device, cut.devices[s])) {
                cut.devices[later] = cut.devices[s];
                cut.devices[s] = device;
            }
        }
    }
    return cut;
}

bool table_search_fastest(const TableSearch *search, int64_t batch, TableCut *cut) {
    set_costs(search, batch, true);
    if (!find_cut(search, cut))
        return false;
    *cut = sorted(search, *cut, is_earlier_twin);
    return !cut->count || (prefer_if_equal(search, sorted(search, *cut, is_given_before), cut) &&
                           prefer_if_equal(search, first_devices(cut->count), cut));
}

/* Tries the given order, and the largest devices. */
bool table_search_closest(const TableSearch *search, int64_t batch, TableCut *cut,
                          size_t *shortfall_bytes) {
    set_costs(search, batch, false);
    *cut = first_devices(most_stages(search));
    if (!cut_in_order(search, cut, shortfall_bytes))
        return false;
    TableCut rival = sorted(search, first_devices(search->device_count), is_larger);
    for (rival.count = MAX(search->stages, 1);
         table_search_tries_orders(search) && rival.count <= most_stages(search); rival.count++) {
        size_t lacking_bytes;
        if (!cut_in_order(search, &rival, &lacking_bytes))
            return false;
        if (lacking_bytes < *shortfall_bytes) {
            *shortfall_bytes = lacking_bytes;
            *cut = rival;
        }
    }
    return true;
}
