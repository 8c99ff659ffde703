/* Checks devices, kernels and links on the machine at hand. */
#include <stdio.h>

#include "base/memory.h"
#include "base/thread.h"
#include "kernels/check/check.h"
#include "runtime/engine/boundary.h"
#include "runtime/execute/fabric.h"
#include "runtime/ranks/ranks.h"

typedef struct {
    const Options *options;
    Machine machine;
    Device *devices[MAX_STAGES]; /* by place; NULL if it failed or repeats an earlier GPU */
    void (*report)(void *user, const LayerspanFinding *finding);
    void *user;
} Doctor;

static void tell(const Doctor *doctor, const char *subject, const char *check, bool passed,
                 const char *detail) {
    doctor->report(doctor->user, &(LayerspanFinding){subject, check, passed, detail});
}

static void check_kernels(const Doctor *doctor, int place, Dtype dtype) {
    const char *name = doctor->machine.places[place].name;
    int cases =
        check_case_count(options_flag(doctor->options, OPTION_FULL) ? CHECK_FULL : CHECK_QUICK);
    int count = 0, passed = 0;
    char check[128], detail[64];
    for (int i = 0; i < cases; i++) {
        if (!check_case_has_dtype(i, dtype))
            continue;
        count++;
        Error error;
        snprintf(check, sizeof check, "%s %s", dtype_name(dtype), check_case_name(i));
        if (check_case_run(doctor->devices[place], dtype, i, &error))
            passed++;
        else
            tell(doctor, name, check, false, error.message);
    }
    snprintf(check, sizeof check, "%s kernels", dtype_name(dtype));
    snprintf(detail, sizeof detail, "%d of %d cases match the reference", passed, count);
    tell(doctor, name, check, passed == count, detail);
}

static void check_device(Doctor *doctor, int index) {
    const Machine *machine = &doctor->machine;
    const Place *place = &machine->places[index];
    Error error;
    char detail[160];
    if (place->is_gpu)
        snprintf(detail, sizeof detail, "%s, sm_%d, %s free of %s", place->gpu.name,
                 place->gpu.capability, size_text(place->gpu.free_bytes).text,
                 size_text(place->gpu.total_bytes).text);
    else
        snprintf(detail, sizeof detail, "%d cores, %s available", machine->host.cores,
                 size_text(machine->host.available_bytes).text);
    if (place->measured)
        snprintf(detail + strlen(detail), sizeof detail - strlen(detail),
                 "; measured %.0f GFLOP/s in %s and %.0f GB/s", place->rates.flops_per_second / 1e9,
                 dtype_name(place->dtype), place->rates.bytes_per_second / 1e9);
    Device *device =
        fabric_open_device(machine, &(PlanWorker){index, machine->threads, NOT_PINNED}, &error);
    doctor->devices[index] = device;
    tell(doctor, place->name, "device", device, device ? detail : error.message);
    if (device && device->backend->adopt_thread)
        device->backend->adopt_thread(device);
    bool every_dtype = !doctor->options->texts[OPTION_DTYPE];
    for (Dtype dtype = 0; device && dtype < DTYPE_COUNT; dtype++)
        if (every_dtype ? place_runs(place, dtype) : dtype == place->dtype)
            check_kernels(doctor, index, dtype);
}

static void check_link(const Doctor *doctor, int from, int to) {
    const Place *places = doctor->machine.places;
    Error error;
    char subject[80], check[32];
    const TransportKind *kind =
        fabric_transport_kind(&doctor->machine, &places[from], &places[to], &error);
    bool passed =
        kind && transport_probe(kind, (Link){doctor->devices[from], doctor->devices[to]}, &error);
    snprintf(subject, sizeof subject, "%.31s -> %.31s", places[from].name, places[to].name);
    snprintf(check, sizeof check, "%s link", kind ? kind->name : "nccl");
    tell(doctor, subject, check, passed, passed ? "a test pattern arrived intact" : error.message);
}

static bool repeats_gpu(const Machine *machine, int index) {
    for (int earlier = 0; machine->places[index].is_gpu && earlier < index; earlier++)
        if (machine_same_device(&machine->places[earlier], &machine->places[index]))
            return true;
    return false;
}

/* On a thread of its own, since a CPU device pins the thread that drives it. */
static void *examine(void *argument) {
    Doctor *doctor = argument;
    Error error;
    if (!machine_measure(&doctor->machine, true, &error))
        tell(doctor, "devices", "rates", false, error.message);
    int count = doctor->machine.place_count;
    for (int i = 0; i < count; i++)
        if (!repeats_gpu(&doctor->machine, i))
            check_device(doctor, i);
    for (int from = 0; from < count; from++)
        for (int to = 0; to < count; to++)
            if (doctor->devices[from] && doctor->devices[to])
                check_link(doctor, from, to);
    for (int i = 0; i < count; i++)
        if (doctor->devices[i])
            doctor->devices[i]->backend->close(doctor->devices[i]);
    return NULL;
}

static bool examine_and_wait(Doctor *doctor, Error *error) {
    pthread_t thread;
    if (!thread_start(&thread, examine, doctor, error))
        return false;
    pthread_join(thread, NULL);
    return true;
}

bool layerspan_doctor(const LayerspanOptions *options,
                      void (*report)(void *user, const LayerspanFinding *finding), void *user,
                      LayerspanError *published) {
    Error error;
    Doctor doctor = {.options = options, .report = report, .user = user};
    bool ok = (ranks_count() == 1 ||
               error_set(&error, STATUS_INVALID,
                         "doctor checks one host; run it on each, without mpirun")) &&
              machine_discover(options, false, &doctor.machine, &error) &&
              examine_and_wait(&doctor, &error);
    machine_release(&doctor.machine);
    return ok || publish_error(&error, published);
}
