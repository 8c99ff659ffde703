/* layerspan._native: the public header's handles as Python objects. layerspan/_native.pyi lists
 * what Python sees. Every function here is called with the GIL, and fails with an exception set. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <sys/queue.h>

#include "base/clock.h"
#include "runtime/include/layerspan.h"

typedef struct Client Client;

typedef struct {
    PyObject base;
    LayerspanEngine *handle; /* NULL once closed */
    pid_t process;           /* a forked child has none of its threads */
    LIST_HEAD(, Client) clients;
} Engine;

extern PyTypeObject engine_type, client_type;

/* Both return NULL. */
void *native_raise(const LayerspanError *error);
void *native_raise_closed(void);

/* From a list of (name, value). */
LayerspanOptions *native_options(PyObject *pairs);

/* Messages may quote a path, or end within a character. */
static inline PyObject *native_text(const char *data, size_t bytes) {
    return PyUnicode_DecodeUTF8(data, (Py_ssize_t)bytes, "replace");
}

/* Takes ownership of both, and gives NULL if either is. */
static inline PyObject *native_append(PyObject *list, PyObject *item) {
    if (!list || !item || PyList_Append(list, item))
        Py_CLEAR(list);
    Py_XDECREF(item);
    return list;
}

/* A wait looks up this often for signals, which only the main thread can handle. */
static inline struct timespec native_next_look_up(void) {
    enum { LOOK_UP_NS = 50000000 };
    return clock_moment(clock_ns() + LOOK_UP_NS);
}

/* aside.c. Runs `task` on a new thread, so that the caller's CUDA device stays as it is, and waits
 * without the GIL. The task's `progress` calls `report` (or None) and appends to the list `notes`,
 * and is cancelled by an exception from these or a signal handler. */
typedef void AsideTask(void *context, const LayerspanProgress *progress);
bool aside_run(AsideTask *task, void *context, PyObject *report, PyObject *notes);

/* engine.c */
PyObject *engine_load(PyObject *module, PyObject *arguments);
/* False if it is closed, or another process's. */
bool engine_check(const Engine *engine);

/* client.c */
PyObject *client_create(Engine *engine, PyObject *pairs);
/* Cancels its jobs, wakes whoever waits for them, and takes it off its engine's list. */
void client_close(Client *client);
