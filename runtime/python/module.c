/* The module's functions, and conversions of errors and options. */
#include "runtime/python/native.h"

static PyObject *error_for_status;

void *native_raise(const LayerspanError *error) {
    PyObject *exception =
        PyObject_CallFunction(error_for_status, "iN", (int)error->status,
                              native_text(error->message, strlen(error->message)));
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}

void *native_raise_closed(void) {
    return native_raise(&(LayerspanError){LAYERSPAN_CANCELLED, "the model or stream was closed"});
}

static bool set_option(LayerspanOptions *options, PyObject *pair) {
    LayerspanError error;
    const char *name, *value;
    return PyArg_ParseTuple(pair, "sy", &name, &value) &&
           (layerspan_options_set(options, name, value, &error) || native_raise(&error));
}

LayerspanOptions *native_options(PyObject *pairs) {
    LayerspanError error;
    LayerspanOptions *options = layerspan_options_create(&error);
    if (!options)
        return native_raise(&error);
    for (Py_ssize_t i = 0; i < PyList_Size(pairs) && set_option(options, PyList_GetItem(pairs, i));)
        i++;
    if (!PyErr_Occurred())
        return options;
    layerspan_options_destroy(options);
    return NULL;
}

typedef struct {
    LayerspanOptions *options;
    char *json, *text; /* the second only if all went well */
    LayerspanError error;
} Planning;

static void make_plan(void *context, const LayerspanProgress *progress) {
    Planning *planning = context;
    LayerspanError *error = &planning->error;
    LayerspanPlan *plan = layerspan_plan_create(planning->options, progress, error);
    if (plan && (planning->json = layerspan_plan_render(plan, LAYERSPAN_PLAN_JSON, NULL, error)))
        planning->text = layerspan_plan_render(plan, LAYERSPAN_PLAN_TEXT, NULL, error);
    layerspan_plan_destroy(plan);
}

static PyObject *plan(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *pairs, *notes, *result = NULL;
    Planning planning = {0};
    if (PyArg_ParseTuple(arguments, "OO", &pairs, &notes) &&
        (planning.options = native_options(pairs)) &&
        aside_run(make_plan, &planning, Py_None, notes))
        result = planning.text ? Py_BuildValue("ss", planning.json, planning.text)
                               : native_raise(&planning.error);
    free(planning.json);
    free(planning.text);
    layerspan_options_destroy(planning.options);
    return result;
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "layerspan._native",
    .m_size = -1,
    .m_methods =
        (PyMethodDef[]){{"load", engine_load, METH_VARARGS}, {"plan", plan, METH_VARARGS}, {0}},
};

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *errors = PyImport_ImportModule("layerspan._errors");
    error_for_status = errors ? PyObject_GetAttrString(errors, "for_status") : NULL;
    Py_XDECREF(errors);
    PyObject *module = error_for_status ? PyModule_Create(&definition) : NULL;
    if (module &&
        (PyModule_AddType(module, &engine_type) || PyModule_AddType(module, &client_type) ||
         PyModule_AddStringConstant(module, "version", layerspan_version())))
        Py_CLEAR(module);
    return module;
}
