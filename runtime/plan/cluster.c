#include "runtime/plan/cluster.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/files.h"
#include "kernels/module.h"

/* What a rank finds when it looks around alone. */
typedef struct {
    char boot[40]; /* the kernel's: containers on one machine have one host */
    size_t available_bytes;
    int cores, first_cpu;
    bool owns_cores;
    int gpu_count;
    char gpus[MAX_STAGES][16]; /* PCI addresses */
} Survey;

static bool read_boot(Survey *survey, Error *error) {
    const char *path = "/proc/sys/kernel/random/boot_id";
    FILE *stream = fopen(path, "re");
    bool named = (stream && fgets(survey->boot, sizeof survey->boot, stream)) ||
                 files_failed("read", path, error);
    if (stream)
        fclose(stream);
    return named;
}

static bool look_around(Machine *machine, bool wants_gpus, Survey *survey, Error *error) {
    if (!read_boot(survey, error) ||
        (wants_gpus && !module_find_gpus(&machine->cuda, &survey->gpu_count, error)) ||
        !topology_discover(&machine->host, survey->gpu_count > 0, error))
        return false;
    survey->available_bytes = machine->host.available_bytes;
    survey->cores = machine->host.cores;
    survey->first_cpu = machine->host.cpus[0];
    survey->owns_cores = machine->host.owns_cores;
    survey->gpu_count = MIN(survey->gpu_count, MAX_STAGES);
    for (int i = 0; i < survey->gpu_count; i++)
        if (!machine->cuda->locate_gpu(i, survey->gpus[i], error))
            return false;
    return true;
}

static bool share_host(const Survey *a, const Survey *b) {
    return strcmp(a->boot, b->boot) == 0;
}

static bool share_cores(const Survey *a, const Survey *b) {
    return share_host(a, b) && a->cores == b->cores && a->first_cpu == b->first_cpu;
}

static bool share_gpus(const Survey *a, const Survey *b) {
    return share_host(a, b) && memcmp(a->gpus, b->gpus, sizeof a->gpus) == 0;
}

typedef struct {
    int first, count;
} Part;

/* The rank's part of what it has in common with others. Earlier ranks get what is left over. */
static Part part_of(int total, const Survey *surveys, int rank,
                    bool (*share)(const Survey *, const Survey *)) {
    int before = 0, after = 0;
    for (int other = 0; other < ranks_count(); other++)
        if (other != rank && share(&surveys[rank], &surveys[other]))
            ++*(other < rank ? &before : &after);
    int each = total / (before + 1 + after), rest = total % (before + 1 + after);
    return (Part){before * each + MIN(before, rest), each + (before < rest)};
}

static bool is_taken(const Cluster *cluster, const Survey *surveys, int rank, int index) {
    for (int g = 0; g < cluster->gpu_count; g++) {
        const Survey *owner = &surveys[cluster->gpus[g].rank];
        if (cluster->gpus[g].rank != rank && share_host(owner, &surveys[rank]) &&
            strcmp(owner->gpus[cluster->gpus[g].index], surveys[rank].gpus[index]) == 0)
            return true;
    }
    return false;
}

static void take_gpus(Cluster *cluster, const Survey *surveys, int rank) {
    Part part = part_of(surveys[rank].gpu_count, surveys, rank, share_gpus);
    for (int i = part.first; i < part.first + part.count && cluster->gpu_count < MAX_STAGES; i++) {
        if (is_taken(cluster, surveys, rank, i))
            continue;
        cluster->gpus[cluster->gpu_count].rank = rank;
        cluster->gpus[cluster->gpu_count++].index = i;
    }
}

static void take_share(Machine *machine, const Survey *surveys, int rank, int host_threads) {
    RankShare *share = &machine->cluster->ranks[rank];
    *share = (RankShare){rank, SIZE_MAX};
    bool crowded = false;
    for (int other = 0; other < ranks_count(); other++) {
        if (!share_host(&surveys[rank], &surveys[other]))
            continue;
        share->host = MIN(share->host, other);
        share->available_bytes = MIN(share->available_bytes, surveys[other].available_bytes);
        crowded |= !part_of(surveys[other].cores, surveys, other, share_cores).count;
    }
    Part cores = part_of(surveys[rank].cores, surveys, rank, share_cores);
    share->threads =
        MAX(host_threads ? part_of(host_threads, surveys, rank, share_host).count : cores.count, 1);
    share->pins_threads = surveys[rank].owns_cores && !crowded && share->threads == cores.count;
    if (rank != ranks_own())
        return;
    machine->threads = share->threads;
    machine->host.cores = MAX(cores.count, 1);
    memmove(machine->host.cpus, machine->host.cpus + cores.first, cores.count * sizeof(int));
}

static bool survey_all(Machine *machine, SurveyRequest request, Error *error) {
    AUTO_FREE Survey *surveys = memory_alloc(ranks_count(), sizeof *surveys, error);
    machine->cluster = memory_alloc(1, sizeof *machine->cluster, error);
    if (!surveys || !machine->cluster || !ranks_share(LEADER, &request, sizeof request, error) ||
        !look_around(machine, request.wants_gpus, &surveys[ranks_own()], error) ||
        !ranks_gather(surveys, sizeof *surveys, error))
        return false;
    machine->transport = request.transport;
    for (int rank = 0; rank < ranks_count(); rank++) {
        take_gpus(machine->cluster, surveys, rank);
        take_share(machine, surveys, rank, request.threads);
    }
    return distances_measure(&machine->cluster->distances, error);
}

bool cluster_survey(Machine *machine, SurveyRequest request, Error *error) {
    return ranks_order(DUTY_SURVEY, error) &&
           ranks_conclude(survey_all(machine, request, error), error);
}

static const char *address_of(const Machine *machine, int place) {
    return machine->places[place].is_gpu ? machine->cluster->reports[place].gpu.pci_address : NULL;
}

static bool report_own(const Machine *machine, int index, Duty duty, Error *error) {
    const Place *place = &machine->places[index];
    PlaceReport *report = &machine->cluster->reports[index];
    if (duty == DUTY_MEASURE) {
        Place measured = *place;
        bool ok = machine_measure_place(machine, &measured, false, error);
        report->rates = measured.rates;
        report->measured = measured.measured;
        return ok;
    }
    return !place->is_gpu || place->assumed ||
           machine->cuda->describe_gpu(machine_gpu_index(machine, place), &report->gpu, error);
}

static void report_link(const Machine *machine, int from, int to, const char *address) {
    LinkCost link = topology_link(&machine->host, address_of(machine, from), address);
    SharedLink *shared = &machine->cluster->reports[from].links[to];
    *shared = (SharedLink){link.bytes_per_second, link.seconds};
    snprintf(shared->kind, sizeof shared->kind, "%s", link.kind);
}

static void report_links(const Machine *machine, int from) {
    machine->cluster->reports[from].node =
        topology_gpu_node(&machine->host, address_of(machine, from));
    report_link(machine, from, HOST_MEMORY, NULL);
    for (int to = 0; to < machine->place_count; to++)
        if (machine->places[to].rank == ranks_own())
            report_link(machine, from, to, address_of(machine, to));
}

static bool exchange_reports(const Machine *machine, Duty duty, Error *error) {
    for (int p = 0; p < machine->place_count; p++)
        if (machine->places[p].rank == ranks_own() && !report_own(machine, p, duty, error))
            return false;
    for (int p = 0; p < machine->place_count; p++) {
        int rank = machine->places[p].rank;
        if (rank == ranks_own())
            report_links(machine, p);
        if (!ranks_share(rank, &machine->cluster->reports[p], sizeof(PlaceReport), error))
            return false;
    }
    return true;
}

/* Rank 0's machine is only read. */
static bool share_places(Machine *machine, Error *error) {
    return ranks_share(LEADER, &machine->place_count, sizeof machine->place_count, error) &&
           ranks_share(LEADER, machine->places, machine->place_count * sizeof(Place), error);
}

bool cluster_report(const Machine *machine, Duty duty, Error *error) {
    return ranks_order(duty, error) && ranks_conclude(share_places((Machine *)machine, error) &&
                                                          exchange_reports(machine, duty, error),
                                                      error);
}

bool cluster_answer(Machine *machine, Duty duty, Error *error) {
    if (!share_places(machine, error))
        return false;
    for (int p = 0; p < machine->place_count; p++)
        machine->places[p].choice = NULL; /* an address on rank 0 */
    return ranks_conclude(exchange_reports(machine, duty, error), error);
}
