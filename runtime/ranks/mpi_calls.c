/* layerspan-mpi.so: the only code that is linked to MPI. */
#include "runtime/ranks/mpi_calls.h"

#include <limits.h>
#include <mpi.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

_Static_assert(sizeof(MPI_Request) == sizeof(void *), "Open MPI's requests are pointers");

static bool mpi_ok(int result, Error *error) {
    if (result == MPI_SUCCESS)
        return true;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(result, text, &length);
    return error_set(error, STATUS_FAILED, "MPI failed: %s", text);
}

static bool start(int *rank, int *count, Error *error) {
#ifdef __SANITIZE_ADDRESS__
    __lsan_disable(); /* on this thread, since Open MPI leaks */
#endif
    int level;
    return mpi_ok(MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level), error) &&
           (level >= MPI_THREAD_FUNNELED ||
            error_set(error, STATUS_FAILED, "this MPI was built without support for threads")) &&
           mpi_ok(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), error) &&
           mpi_ok(MPI_Comm_rank(MPI_COMM_WORLD, rank), error) &&
           mpi_ok(MPI_Comm_size(MPI_COMM_WORLD, count), error);
}

static void finish(void) {
#ifdef __SANITIZE_ADDRESS__
    __lsan_do_leak_check(); /* in place of the one at exit, when PMIx is unloaded and has no name */
#endif
    MPI_Finalize();
}

static int post(const Envelope *envelope, MPI_Request *request) {
    MPI_Comm all = MPI_COMM_WORLD;
    void *data = envelope->data;
    int bytes = (int)envelope->bytes, tag = envelope->tag;
    int peer = envelope->peer == ANY_RANK ? MPI_ANY_SOURCE : envelope->peer;
    switch (envelope->kind) {
    case MESSAGE_SEND:
        return MPI_Isend(data, bytes, MPI_BYTE, peer, tag, all, request);
    case MESSAGE_RECEIVE:
        return MPI_Irecv(data, bytes, MPI_BYTE, peer, tag, all, request);
    case MESSAGE_SHARE:
        return MPI_Ibcast(data, bytes, MPI_BYTE, peer, all, request);
    case MESSAGE_GATHER:
        break;
    }
    return MPI_Iallgather(MPI_IN_PLACE, bytes, MPI_BYTE, data, bytes, MPI_BYTE, all, request);
}

static bool begin(const Envelope *envelope, void **request, Error *error) {
    if (envelope->bytes > INT_MAX)
        return error_set(error, STATUS_FAILED, "a message of %zu bytes is over MPI's limit of %d",
                         envelope->bytes, INT_MAX);
    return mpi_ok(post(envelope, (MPI_Request *)request), error);
}

/* Open MPI looks at the requests before it moves them on, so the second look is the fresh one. */
static bool test(void **requests, int count, int *ended, Error *error) {
    int found = 0;
    for (int look = 0; look < 2 && !found; look++)
        if (!mpi_ok(MPI_Testany(count, (MPI_Request *)requests, ended, &found, MPI_STATUS_IGNORE),
                    error))
            return false;
    if (*ended == MPI_UNDEFINED)
        *ended = NO_REQUEST;
    return true;
}

static void cancel(void **request) {
    MPI_Cancel((MPI_Request *)request);
}

const MpiCalls layerspan_mpi_calls = {start, finish, begin, test, cancel};
