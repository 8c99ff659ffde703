/* A loaded model. Its clients hold references to it, so it is the last to be collected. */
#include "runtime/python/native.h"

#include <pthread.h>

typedef struct {
    LayerspanOptions *options;
    LayerspanEngine *handle;
    LayerspanError error;
} Loading;

static void load(void *context, const LayerspanProgress *progress) {
    Loading *loading = context;
    loading->handle = layerspan_engine_create(loading->options, progress, &loading->error);
}

PyObject *engine_load(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *pairs, *report, *notes;
    if (!PyArg_ParseTuple(arguments, "OOO", &pairs, &report, &notes))
        return NULL;
    Engine *engine = (Engine *)PyType_GenericAlloc(&engine_type, 0);
    if (!engine)
        return NULL;
    Loading loading = {native_options(pairs)};
    bool ok = loading.options && aside_run(load, &loading, report, notes) &&
              (loading.handle || native_raise(&loading.error));
    layerspan_options_destroy(loading.options);
    engine->handle = loading.handle;
    engine->process = getpid();
    if (!ok)
        Py_CLEAR(engine);
    return (PyObject *)engine;
}

bool engine_check(const Engine *engine) {
    if (engine->process != getpid())
        return native_raise(&(LayerspanError){
            LAYERSPAN_INVALID, "a model cannot be used after fork; load it in this process"});
    return engine->handle || native_raise_closed();
}

static void *destroy(void *handle) {
    layerspan_engine_destroy(handle);
    return NULL;
}

/* Takes the handle before it lets go of the GIL, so that only one caller gets this far. */
static bool unload(Engine *engine, LayerspanError *error) {
    LayerspanEngine *handle = engine->handle;
    if (!handle || engine->process != getpid())
        return true;
    engine->handle = NULL;
    while (!LIST_EMPTY(&engine->clients))
        client_close(LIST_FIRST(&engine->clients));
    PyThreadState *state = PyEval_SaveThread();
    bool traced = layerspan_engine_finish_trace(handle, error);
    pthread_t thread; /* so that this one keeps its CUDA device */
    if (pthread_create(&thread, NULL, destroy, handle))
        destroy(handle);
    else
        pthread_join(thread, NULL);
    PyEval_RestoreThread(state);
    return traced;
}

static PyObject *close_method(PyObject *self, PyObject *Py_UNUSED(none)) {
    LayerspanError error;
    return unload((Engine *)self, &error) ? Py_NewRef(Py_None) : native_raise(&error);
}

static void deallocate(PyObject *self) {
    unload((Engine *)self, &(LayerspanError){0});
    Py_TYPE(self)->tp_free(self);
}

static PyObject *plan_method(PyObject *self, PyObject *Py_UNUSED(none)) {
    Engine *engine = (Engine *)self;
    return engine_check(engine) ? PyUnicode_FromString(layerspan_engine_plan(engine->handle))
                                : NULL;
}

static PyObject *losses_method(PyObject *self, PyObject *Py_UNUSED(none)) {
    const LayerspanEngine *handle = ((Engine *)self)->handle;
    LayerspanError error;
    bool survives =
        handle && ((Engine *)self)->process == getpid() && layerspan_engine_check(handle, &error);
    size_t count = survives ? layerspan_replica_statistics(handle).replicas : 0;
    PyObject *losses = PyList_New(0);
    for (size_t r = 0; losses && r < count; r++)
        if (!layerspan_replica_check(handle, r, &error))
            losses = native_append(
                losses, PyUnicode_FromFormat("replica %zu is lost: %s", r, error.message));
    return losses;
}

static PyObject *client_method(PyObject *self, PyObject *pairs) {
    return client_create((Engine *)self, pairs);
}

PyTypeObject engine_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "layerspan._native.Engine",
    .tp_basicsize = sizeof(Engine),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = deallocate,
    .tp_methods = (PyMethodDef[]){{"client", client_method, METH_O},
                                  {"plan", plan_method, METH_NOARGS},
                                  {"losses", losses_method, METH_NOARGS},
                                  {"close", close_method, METH_NOARGS},
                                  {0}},
};
