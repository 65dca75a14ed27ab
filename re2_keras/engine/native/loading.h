/* The door for a model: its settings and arrays come from Python, and each size is checked. */
#pragma once

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "network.h"
#include "tokenizer.h"

/* The fastest first, and then NULL. */
extern const Kernels *const all_kernels[];

/* Each reads a dict, and appends to the list `held` what keeps its arrays alive. On failure it sets
   an exception, and leaves what `unload` can free. */
bool load_network(Network *, PyObject *fields, const char *kernels, PyObject *held);
bool load_tokenizer(Tokenizer *, PyObject *fields, PyObject *held);
void unload(Network *, Tokenizer *);
