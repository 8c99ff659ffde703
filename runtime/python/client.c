/* One call's settings and its jobs, oldest first. One thread uses it, but any may close it. */
#include "runtime/python/native.h"

#include <pthread.h>
#include <semaphore.h>

struct Client {
    PyVarObject base;
    Engine *engine;
    LIST_ENTRY(Client) open;
    sem_t news;
    pthread_mutex_t lock;    /* held while the library is called without the GIL */
    LayerspanClient *handle; /* NULL once closed */
    size_t capacity, count, started;
    LayerspanJob *jobs[];
};

static void post_news(void *news) {
    sem_post(news);
}

static PyObject *create(Engine *engine, const LayerspanOptions *options) {
    size_t capacity = layerspan_engine_queue_length(engine->handle);
    Client *client = (Client *)PyType_GenericAlloc(&client_type, (Py_ssize_t)capacity);
    if (!client)
        return NULL;
    client->engine = (Engine *)Py_NewRef(engine);
    client->capacity = capacity;
    client->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    sem_init(&client->news, 0, 0);
    LayerspanError error;
    client->handle = layerspan_client_create(
        engine->handle, options, &(LayerspanListener){post_news, &client->news}, &error);
    if (!client->handle) {
        Py_DECREF(client);
        return native_raise(&error);
    }
    LIST_INSERT_HEAD(&engine->clients, client, open);
    return (PyObject *)client;
}

PyObject *client_create(Engine *engine, PyObject *pairs) {
    LayerspanOptions *options = native_options(pairs);
    PyObject *client = options && engine_check(engine) ? create(engine, options) : NULL;
    layerspan_options_destroy(options);
    return client;
}

/* Keeps the GIL, which the lock's holder does not need in order to let go. */
void client_close(Client *client) {
    if (!client->handle || client->engine->process != getpid())
        return;
    pthread_mutex_lock(&client->lock);
    while (client->count)
        layerspan_job_destroy(client->jobs[--client->count]);
    layerspan_client_destroy(client->handle);
    client->handle = NULL;
    pthread_mutex_unlock(&client->lock);
    LIST_REMOVE(client, open);
    sem_post(&client->news);
}

static bool is_open(const Client *client) {
    return engine_check(client->engine) && (client->handle || native_raise_closed());
}

typedef struct {
    LayerspanText text;
    const LayerspanResult *result;
    LayerspanPiece piece;
    bool ready;
    LayerspanError error;
} Call;

typedef bool Step(Client *client, Call *call);

/* Repeats a step, without the GIL, until it is ready. */
static bool run(Client *client, Step *step, Call *call) {
    while (is_open(client)) {
        PyThreadState *state = PyEval_SaveThread();
        while (sem_trywait(&client->news) == 0)
            continue;
        pthread_mutex_lock(&client->lock);
        bool ok = client->handle && step(client, call);
        pthread_mutex_unlock(&client->lock);
        if (ok && !call->ready) {
            struct timespec deadline = native_next_look_up();
            sem_clockwait(&client->news, CLOCK_MONOTONIC, &deadline);
        }
        PyEval_RestoreThread(state);
        if (!ok || call->ready)
            return is_open(client) && (ok || native_raise(&call->error));
        if (PyErr_CheckSignals())
            break;
    }
    return false;
}

static bool add_step(Client *client, Call *call) {
    LayerspanJob *job = layerspan_job_create_for(client->handle, call->text, &call->error);
    if (job)
        client->jobs[client->count++] = job;
    return call->ready = job;
}

static bool wait_step(Client *client, Call *call) {
    layerspan_jobs_start(client->jobs + client->started, client->count - client->started);
    client->started = client->count;
    call->ready = layerspan_job_statistics(client->jobs[0]).ended;
    return !call->ready || (call->result = layerspan_job_wait(client->jobs[0], &call->error));
}

static bool read_step(Client *client, Call *call) {
    bool ok = layerspan_job_read(client->jobs[0], &call->piece, &call->error);
    call->ready = call->piece.tokens || call->piece.last;
    return ok;
}

static bool require(const Client *client, bool condition, const char *complaint) {
    return is_open(client) && (condition || PyErr_Format(PyExc_IndexError, "%s", complaint));
}

static PyObject *add_method(PyObject *self, PyObject *text) {
    Client *client = (Client *)self;
    if (!PyBytes_AsString(text) || !require(client, client->count < client->capacity, "no room"))
        return NULL;
    Call call = {{PyBytes_AsString(text), PyBytes_Size(text)}};
    return run(client, add_step, &call) ? PyBool_FromLong(client->count < client->capacity) : NULL;
}

static PyObject *convert(const LayerspanResult *result) {
    PyObject *tokens = PyList_New(0), *warnings = PyList_New(0);
    for (size_t i = 0; i < result->token_count; i++)
        tokens = native_append(tokens, PyLong_FromLong(result->tokens[i]));
    for (size_t i = 0; i < result->warning_count; i++)
        warnings =
            native_append(warnings, native_text(result->warnings[i], strlen(result->warnings[i])));
    return Py_BuildValue("NNfON", native_text(result->text.data, result->text.bytes), tokens,
                         (double)result->score, result->cut ? Py_True : Py_False, warnings);
}

static PyObject *take_method(PyObject *self, PyObject *Py_UNUSED(none)) {
    Client *client = (Client *)self;
    Call call = {0};
    if (!require(client, client->count, "no job") || !run(client, wait_step, &call))
        return NULL;
    int collecting = PyGC_Disable(); /* a finalizer could close the client under the result */
    PyObject *result = convert(call.result);
    if (collecting)
        PyGC_Enable();
    layerspan_job_destroy(client->jobs[0]);
    client->started = --client->count;
    memmove(client->jobs, client->jobs + 1, client->count * sizeof *client->jobs);
    return result;
}

static PyObject *read_method(PyObject *self, PyObject *Py_UNUSED(none)) {
    Client *client = (Client *)self;
    Call call = {0};
    if (!require(client, client->count, "no job") || !run(client, read_step, &call))
        return NULL;
    return Py_BuildValue("NO", native_text(call.piece.text.data, call.piece.text.bytes),
                         call.piece.last ? Py_True : Py_False);
}

static PyObject *close_method(PyObject *self, PyObject *Py_UNUSED(none)) {
    client_close((Client *)self);
    Py_RETURN_NONE;
}

static void deallocate(PyObject *self) {
    Client *client = (Client *)self;
    client_close(client);
    sem_destroy(&client->news);
    Py_DECREF(client->engine);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject client_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "layerspan._native.Client",
    .tp_basicsize = sizeof(Client),
    .tp_itemsize = sizeof(LayerspanJob *),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = deallocate,
    .tp_methods = (PyMethodDef[]){{"add", add_method, METH_O},
                                  {"take", take_method, METH_NOARGS},
                                  {"read", read_method, METH_NOARGS},
                                  {"close", close_method, METH_NOARGS},
                                  {0}},
};
