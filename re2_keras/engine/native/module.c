/* The module `re2_keras.engine._native`, and the door for texts. `_native.pyi` describes it. */
#include "loading.h"

#include <string.h>

#include "batch.h"

typedef struct {
    PyObject_HEAD
    PyObject *held;
    Network network;
    Tokenizer tokenizer;
} Model;

static void model_free(PyObject *object) {
    Model *self = (Model *)object;
    PyObject *type = (PyObject *)Py_TYPE(object);
    unload(&self->network, &self->tokenizer);
    Py_XDECREF(self->held);
    PyObject_Free(object);
    Py_DECREF(type);
}

static PyObject *model_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(named)) {
    PyObject *network, *tokenizer;
    const char *kernels;
    if (!PyArg_ParseTuple(arguments, "OOs", &network, &tokenizer, &kernels)) return NULL;
    Model *self = (Model *)PyType_GenericAlloc(type, 0);
    if (self && (self->held = PyList_New(0)) &&
        load_network(&self->network, network, kernels, self->held) &&
        load_tokenizer(&self->tokenizer, tokenizer, self->held)) {
        if (self->tokenizer.size == self->network.embeddings.rows) return (PyObject *)self;
        PyErr_SetString(PyExc_ValueError, "the tokenizer and the network differ in vocabulary");
    }
    Py_XDECREF((PyObject *)self);
    return NULL;
}

/* Half a surrogate pair becomes "?", as in `as_utf8`. */
static PyObject *utf8_of(PyObject *text) {
    return PyUnicode_AsEncodedString(text, "utf-8", "replace");
}

/* The bytes of a list of ids, as int32. */
static PyObject *checked_ids(const Model *self, PyObject *list) {
    if (!PyList_Check(list))
        return PyErr_Format(PyExc_TypeError, "a text must be a string or a list of ids");
    Py_ssize_t count = PyList_Size(list);
    if ((size_t)count > self->tokenizer.max_length)
        return PyErr_Format(PyExc_ValueError, "%zd ids are more than max_length", count);
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof(int32_t));
    for (Py_ssize_t i = 0; bytes && i < count; i++) {
        PyObject *item = PyList_GetItem(list, i);
        Py_ssize_t id = item ? PyLong_AsSsize_t(item) : -1;
        if (id < 1 || id >= self->tokenizer.size) {
            Py_DECREF(bytes);
            if (PyErr_Occurred()) return NULL;
            return PyErr_Format(PyExc_ValueError, "no token has the id %zd", id);
        }
        memcpy(PyBytes_AsString(bytes) + i * 4, &(int32_t){(int32_t)id}, sizeof(int32_t));
    }
    return bytes;
}

/* A long text that is in many pairs, as an index's entry is, is copied once. */
static PyObject *shared_utf8_of(PyObject *text, PyObject *copies) {
    if (!PyUnicode_CheckExact(text) || PyUnicode_GetLength(text) < 256) return utf8_of(text);
    PyObject *bytes = PyDict_GetItem(copies, text);
    Py_XINCREF(bytes);
    if (!bytes && (bytes = utf8_of(text)) && PyDict_SetItem(copies, text, bytes)) Py_CLEAR(bytes);
    return bytes;
}

/* The inputs point into copies in `held`, which no other thread can change. */
static bool read_inputs(const Model *self, PyObject *texts, ptrdiff_t count, Input *inputs,
                        PyObject *held) {
    PyObject *copies = PyDict_New();
    bool has_copies = copies && !PyList_Append(held, copies);
    Py_XDECREF(copies);
    if (!has_copies) return false;
    for (ptrdiff_t i = 0; i < count; i++) {
        PyObject *text = PyList_GetItem(texts, i);
        bool is_ids = text && !PyUnicode_Check(text);
        PyObject *bytes =
            !text ? NULL : is_ids ? checked_ids(self, text) : shared_utf8_of(text, copies);
        bool is_held = bytes && !PyList_Append(held, bytes);
        Py_XDECREF(bytes);
        if (!is_held) return false;
        size_t size = (size_t)PyBytes_Size(bytes) / (is_ids ? sizeof(int32_t) : 1);
        inputs[i] = (Input){PyBytes_AsString(bytes), size, is_ids};
    }
    return true;
}

/* Returns a bytearray of float32, which NumPy can use as it is, and points `matrix` at it. */
static PyObject *new_floats(Matrix *matrix, ptrdiff_t rows, ptrdiff_t columns) {
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, rows * columns * 4);
    if (bytes) *matrix = (Matrix){(float *)PyByteArray_AsString(bytes), rows, columns, columns};
    return bytes;
}

static PyObject *new_readings(Batch *batch, ptrdiff_t count) {
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, count * (ptrdiff_t)sizeof(Reading));
    if (bytes) batch->readings = memset(PyByteArray_AsString(bytes), 0, count * sizeof(Reading));
    return bytes;
}

/* Takes one list of texts for their vectors, or two for logits. Returns an `_Answer`. */
static PyObject *run(Model *self, Batch *batch, PyObject *first, PyObject *second,
                     ptrdiff_t threads) {
    ptrdiff_t count = PyList_Size(first);
    if (second && PyList_Size(second) != count)
        return PyErr_Format(PyExc_ValueError, "the two lists of texts differ in length");
    if (!second != self->network.only_embeds)
        return PyErr_Format(PyExc_ValueError, "a model is loaded for either pairs or vectors");
    ptrdiff_t width = second ? self->network.num_outputs : self->network.vector_size;
    Input *inputs = PyMem_Calloc((size_t)count, 2 * sizeof(Input));
    PyObject *held = inputs ? PyList_New(0) : PyErr_NoMemory(), *out = NULL, *readings = NULL;
    if (held && read_inputs(self, first, count, inputs, held) &&
        (!second || read_inputs(self, second, count, inputs + count, held)) &&
        (readings = new_readings(batch, count)) && (out = new_floats(&batch->out, count, width))) {
        batch->network = &self->network, batch->tokenizer = &self->tokenizer;
        batch->first = inputs, batch->second = second ? inputs + count : NULL;
        batch->count = count;
        PyThreadState *state = PyEval_SaveThread();
        bool is_done = batch_run(batch, threads);
        PyEval_RestoreThread(state);
        if (!is_done) {
            Py_DECREF(out);
            out = PyErr_NoMemory();
        }
    }
    Py_XDECREF(held);
    PyMem_Free(inputs);
    return Py_BuildValue("N(nnn)N", out, (Py_ssize_t)batch->tokens, (Py_ssize_t)batch->unknown,
                         (Py_ssize_t)batch->truncated, readings);
}

static PyObject *model_logits(PyObject *self, PyObject *arguments) {
    PyObject *first, *second;
    Py_ssize_t threads;
    if (!PyArg_ParseTuple(arguments, "O!O!n", &PyList_Type, &first, &PyList_Type, &second, &threads))
        return NULL;
    return run((Model *)self, &(Batch){0}, first, second, threads);
}

static PyObject *model_vectors(PyObject *self, PyObject *arguments) {
    PyObject *texts;
    Py_ssize_t threads;
    if (!PyArg_ParseTuple(arguments, "O!n", &PyList_Type, &texts, &threads)) return NULL;
    return run((Model *)self, &(Batch){0}, texts, NULL, threads);
}

static PyObject *model_attention(PyObject *self, PyObject *arguments) {
    PyObject *a, *b;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyList_Type, &a, &PyList_Type, &b)) return NULL;
    /* Copies, so that the lengths cannot change once the maps have their sizes. */
    PyObject *first = Py_BuildValue("[N]", PyList_GetSlice(a, 0, PY_SSIZE_T_MAX));
    PyObject *second = first ? Py_BuildValue("[N]", PyList_GetSlice(b, 0, PY_SSIZE_T_MAX)) : NULL;
    PyObject *of_a = NULL, *of_b = NULL, *result = NULL;
    Batch batch = {0};
    if (second) {
        const Network *net = &((Model *)self)->network;
        ptrdiff_t rows = PyList_Size(PyList_GetItem(first, 0));
        ptrdiff_t columns = PyList_Size(PyList_GetItem(second, 0));
        if (net->window) rows = lesser(rows, QUERY_LENGTH), columns = aligned_length(net, columns);
        if ((of_a = new_floats(batch.attention, rows, columns)) &&
            (of_b = new_floats(batch.attention + 1, columns, rows)))
            result = Py_BuildValue("NOO", run((Model *)self, &batch, first, second, 1), of_a, of_b);
        /* A window at a passage's end may be shorter. */
        ptrdiff_t bytes = batch.attention->rows * batch.attention->columns * 4;
        if (result && (PyByteArray_Resize(of_a, bytes) || PyByteArray_Resize(of_b, bytes)))
            Py_CLEAR(result);
    }
    Py_XDECREF(first);
    Py_XDECREF(second);
    Py_XDECREF(of_a);
    Py_XDECREF(of_b);
    return result;
}

static PyObject *model_ids(PyObject *self, PyObject *text) {
    PyObject *utf8 = utf8_of(text), *ids = NULL;
    if (!utf8) return NULL;
    Tokens tokens = {0};
    bool is_done = tokenize(&((Model *)self)->tokenizer, PyBytes_AsString(utf8),
                            (size_t)PyBytes_Size(utf8), &tokens);
    ids = is_done ? PyList_New((Py_ssize_t)tokens.count) : PyErr_NoMemory();
    for (size_t i = 0; ids && i < tokens.count; i++) {
        PyObject *id = PyLong_FromLong(tokens.ids[i]);
        if (!id || PyList_SetItem(ids, (Py_ssize_t)i, id)) Py_CLEAR(ids);
    }
    tokens_free(&tokens);
    Py_DECREF(utf8);
    return ids;
}

static PyObject *instruction_sets(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    PyObject *names = PyList_New(0);
    for (const Kernels *const *each = all_kernels; names && *each; each++) {
        if (!(*each)->runs_here()) continue;
        PyObject *name = PyUnicode_FromString((*each)->name);
        if (!name || PyList_Append(names, name)) Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

static PyMethodDef model_methods[] = {
    {"logits", model_logits, METH_VARARGS, NULL},
    {"vectors", model_vectors, METH_VARARGS, NULL},
    {"attention", model_attention, METH_VARARGS, NULL},
    {"ids", model_ids, METH_O, NULL},
    {0},
};
static PyType_Slot model_slots[] = {
    {Py_tp_new, model_new}, {Py_tp_dealloc, model_free}, {Py_tp_methods, model_methods}, {0}};
static PyType_Spec model_spec = {"re2_keras.engine._native.Model", sizeof(Model), 0,
                                 Py_TPFLAGS_DEFAULT, model_slots};
static PyMethodDef functions[] = {{"instruction_sets", instruction_sets, METH_NOARGS, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_native", .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    PyObject *type = module ? PyType_FromSpec(&model_spec) : NULL;
    if (!type || PyModule_AddObjectRef(module, "Model", type)) Py_CLEAR(module);
    Py_XDECREF(type);
    return module;
}
