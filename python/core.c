// The module pytfx._core: tfx.h on Python's buffers. Through ctypes, a small contraction would
// take several times as long. pytfx/_core.pyi describes each function.

#include "spare.h" // first, as it includes Python.h

#include <string.h>

#include "tfx.h"

static PyObject *ndarray, *empty, *orders[2], *dtypes[TFX_COMPLEX128 + 1];
static unsigned long main_thread;

// Calls

typedef struct {
    tfx_call c;
    PyThreadState *state;
} Call;

// Runs Python's signal handlers, and cancels if one raises, as that of Ctrl-C does.
static int interrupted(void *context) {
    Call *call = context;
    PyEval_RestoreThread(call->state);
    int raised = PyErr_CheckSignals();
    call->state = PyEval_SaveThread();
    return raised;
}

// Releases the GIL. Only the main thread has signal handlers. Another must not even ask for the GIL
// from within Go, since Python ends a daemon thread that does so during its shutdown.
static tfx_call *begin(Call *call) {
    call->c.cancel = PyThread_get_thread_ident() == main_thread ? interrupted : NULL;
    call->c.context = call;
    call->state = PyEval_SaveThread();
    return &call->c;
}

// Takes the GIL back, and returns -1 with an exception unless the status is TFX_OK.
static int end(Call *call, tfx_status status) {
    PyEval_RestoreThread(call->state);
    PyObject *kind = PyExc_ValueError;
    switch (status) {
    case TFX_OK:
        return 0;
    case TFX_CANCELLED:
        return -1;
    case TFX_FORKED:
        PyErr_SetString(PyExc_RuntimeError,
                        "pytfx cannot run in the child of a fork, once the parent has used it. Start workers by the spawn "
                        "method, as with multiprocessing.get_context('spawn'), or fork before the first call.");
        return -1;
    case TFX_DTYPE:
        kind = PyExc_TypeError;
        break;
    case TFX_LAYOUT:
        kind = PyExc_BufferError;
        break;
    case TFX_NO_MEMORY:
        kind = PyExc_MemoryError;
        break;
    case TFX_INTERNAL:
        kind = PyExc_RuntimeError;
        break;
    case TFX_INVALID:
    case TFX_TOO_LARGE:
        break;
    }
    PyErr_Format(kind, "%s", call->c.message);
    return -1;
}

// Arrays

enum { FEW = 8 };

// Each buffer holds a reference, which keeps another thread from freeing or resizing its array.
typedef struct {
    Py_ssize_t n;
    Py_buffer *buffers, few_buffers[FEW];
    tfx_array *arrays, few_arrays[FEW];
} Arrays;

static int open_arrays(Arrays *a, Py_ssize_t capacity) {
    a->n = 0;
    a->buffers = capacity <= FEW ? a->few_buffers : PyMem_Calloc(capacity, sizeof(Py_buffer));
    a->arrays = capacity <= FEW ? a->few_arrays : PyMem_Calloc(capacity, sizeof(tfx_array));
    return a->buffers && a->arrays ? 0 : (PyErr_NoMemory(), -1);
}

static void close_arrays(Arrays *a) {
    for (Py_ssize_t i = 0; i < a->n; i++) {
        PyBuffer_Release(&a->buffers[i]);
    }
    if (a->buffers != a->few_buffers) {
        PyMem_Free(a->buffers);
        PyMem_Free(a->arrays);
    }
}

// Returns 0 for a dtype that tfx lacks. NumPy puts a prefix on the format of swapped or unaligned data.
static int dtype_of(const Py_buffer *b) {
    const char *format = b->format;
    if (format[0] == 'Z') {
        return format[1] == 'd' ? TFX_COMPLEX128 : format[1] == 'f' ? TFX_COMPLEX64 : 0;
    }
    switch (format[0] && !format[1] ? format[0] : 0) {
    case 'd':
        return TFX_FLOAT64;
    case 'f':
        return TFX_FLOAT32;
    case 'i':
    case 'l':
    case 'q':
        return b->itemsize == 4 ? TFX_INT32 : TFX_INT64;
    case '?':
        return TFX_BOOL;
    }
    return 0;
}

// Appends an array, or for a destination of None one with no dtype. BufferError means that Python must prepare it first.
static int add(Arrays *a, PyObject *object, int flags) {
    Py_buffer *b = &a->buffers[a->n];
    if (object == Py_None && flags & PyBUF_WRITABLE) {
        b->obj = NULL;
        a->arrays[a->n++] = (tfx_array){0};
        return 0;
    }
    // A subclass may mean more than its data does, as a masked array does.
    if ((PyObject *)Py_TYPE(object) != ndarray || PyObject_GetBuffer(object, b, flags) < 0) {
        PyErr_SetString(PyExc_BufferError, "not a plain array of numbers, or not writable");
        return -1;
    }
    int dtype = dtype_of(b);
    a->arrays[a->n++] = (tfx_array){b->buf, dtype, b->ndim, (ptrdiff_t *)b->shape, (ptrdiff_t *)b->strides};
    return dtype ? 0 : (PyErr_SetString(PyExc_BufferError, "not one of tfx's dtypes, aligned and in native order"), -1);
}

static int add_all(Arrays *a, PyObject *tuple, int flags) {
    for (Py_ssize_t i = 0, n = PyTuple_Size(tuple); i < n; i++) {
        if (add(a, PyTuple_GetItem(tuple, i), flags) < 0) {
            return -1;
        }
    }
    return 0;
}

// Opens a with the operands, and room for some more.
static int open_operands(Arrays *a, PyObject *operands, Py_ssize_t more) {
    return open_arrays(a, PyTuple_Size(operands) + more) < 0 ? -1 : add_all(a, operands, PyBUF_RECORDS_RO);
}

// Reports whether NumPy's order 'K' makes the result column-major: some operand is that alone, and none row-major alone.
static int column_major(const Arrays *a) {
    int found = 0;
    for (Py_ssize_t i = 0; i < a->n; i++) {
        int rows = PyBuffer_IsContiguous(&a->buffers[i], 'C'), columns = PyBuffer_IsContiguous(&a->buffers[i], 'F');
        if (rows && !columns) {
            return 0;
        }
        found |= columns && !rows;
    }
    return found;
}

static PyObject *tuple_of(const void *items, size_t n, size_t size) {
    PyObject *tuple = PyTuple_New(n);
    for (size_t i = 0; tuple && i < n; i++) {
        PyObject *item = PyLong_FromSsize_t(size == sizeof(int32_t) ? ((const int32_t *)items)[i] : ((const ptrdiff_t *)items)[i]);
        if (!item || PyTuple_SetItem(tuple, i, item) < 0) {
            Py_CLEAR(tuple);
        }
    }
    return tuple;
}

// Below this many bytes, malloc reuses memory by itself.
enum { LARGE = 16 << 20 };

static PyObject *allocate(const tfx_spec *spec, PyObject *order) {
    static const int sizes[] = {0, 1, 4, 8, 4, 8, 8, 16};
    double bytes = sizes[spec->dtype];
    for (int axis = 0; axis < spec->rank; axis++) {
        bytes *= spec->shape[axis];
    }
    PyObject *shape = tuple_of(spec->shape, spec->rank, sizeof *spec->shape), *former = NULL, *array = NULL;
    if (shape && (bytes < LARGE || (former = spare_enter()))) {
        array = PyObject_CallFunctionObjArgs(empty, shape, dtypes[spec->dtype], order, NULL);
    }
    if (former) {
        spare_leave(former);
    }
    Py_XDECREF(shape);
    return array;
}

// Running

// Contracts the arrays by an expression, or if that is NULL by a plan, and returns out or a new array.
static PyObject *contract(const char *expr, tfx_plan plan, Arrays *a, PyObject *out, PyObject *order, int64_t *exponent) {
    Call call;
    size_t n = a->n;
    if (out == Py_None) {
        tfx_spec spec;
        tfx_call *c = begin(&call);
        if (end(&call, expr ? tfx_einsum_result(expr, a->arrays, n, &spec, c) : tfx_plan_result(plan, &spec, c)) < 0) {
            return NULL;
        }
        out = allocate(&spec, order == Py_None ? orders[column_major(a)] : order);
    } else {
        Py_INCREF(out);
    }
    if (!out || add(a, out, PyBUF_RECORDS) < 0) {
        Py_XDECREF(out);
        return NULL;
    }
    tfx_call *c = begin(&call);
    const tfx_array *result = &a->arrays[n];
    if (end(&call, expr ? tfx_einsum(expr, a->arrays, n, result, c) : tfx_plan_run(plan, a->arrays, n, result, exponent, c)) < 0) {
        Py_CLEAR(out);
    }
    return out;
}

// Reads an expression, or a plan.
static int read_target(PyObject *target, const char **expr, tfx_plan *plan) {
    if (PyLong_Check(target)) {
        *expr = NULL;
        *plan = PyLong_AsUnsignedLongLongMask(target);
        return 0;
    }
    Py_ssize_t length;
    *plan = 0;
    if ((*expr = PyUnicode_AsUTF8AndSize(target, &length)) && strlen(*expr) != (size_t)length) {
        PyErr_SetString(PyExc_ValueError, "the expression has a null character");
        return -1;
    }
    return *expr ? 0 : -1;
}

// A bool may hold any byte in NumPy, so Python must look at those first.
static int has_bool(const Arrays *a) {
    int found = 0;
    for (Py_ssize_t i = 0; i < a->n; i++) {
        found |= a->arrays[i].dtype == TFX_BOOL;
    }
    return found;
}

static PyObject *attempt(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    const char *expr;
    tfx_plan plan;
    if (count != 3 || !PyTuple_Check(args[1])) {
        return PyErr_Format(PyExc_TypeError, "attempt takes an expression or a plan, a tuple and a destination");
    }
    if (read_target(args[0], &expr, &plan) < 0) {
        return NULL;
    }
    Arrays a;
    PyObject *result = NULL;
    if (open_operands(&a, args[1], 1) == 0 && !has_bool(&a)) {
        result = contract(expr, plan, &a, args[2], Py_None, NULL);
    }
    int scalar = result && args[2] == Py_None && a.arrays[a.n - 1].rank == 0;
    close_arrays(&a);
    if (scalar) {
        PyObject *nothing = PyTuple_New(0), *item = nothing ? PyObject_GetItem(result, nothing) : NULL;
        Py_XDECREF(nothing);
        Py_DECREF(result);
        return item;
    }
    if (result || (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_BufferError) && !PyErr_ExceptionMatches(PyExc_TypeError))) {
        return result;
    }
    PyErr_Clear();
    Py_RETURN_NONE;
}

static PyObject *run(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *target, *operands, *out, *order, *result = NULL;
    int scaled;
    const char *expr;
    tfx_plan plan;
    if (!PyArg_ParseTuple(args, "OO!OOp", &target, &PyTuple_Type, &operands, &out, &order, &scaled) ||
        read_target(target, &expr, &plan) < 0) {
        return NULL;
    }
    Arrays a;
    int64_t exponent = 0;
    if (open_operands(&a, operands, 1) == 0) {
        result = contract(expr, plan, &a, out, order, scaled ? &exponent : NULL);
    }
    close_arrays(&a);
    return result ? Py_BuildValue("NL", result, (long long)exponent) : NULL;
}

static PyObject *gradients(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned long long plan;
    PyObject *operands, *cotangent, *wanted, *value = NULL;
    int scaled;
    if (!PyArg_ParseTuple(args, "KO!OO!p", &plan, &PyTuple_Type, &operands, &cotangent, &PyTuple_Type, &wanted, &scaled)) {
        return NULL;
    }
    Py_ssize_t n = PyTuple_Size(operands);
    if (PyTuple_Size(wanted) != n) {
        return PyErr_Format(PyExc_ValueError, "each operand needs a gradient or None");
    }
    Arrays a;
    Call call;
    tfx_spec spec;
    int64_t exponent = 0;
    int failed = open_operands(&a, operands, n + 2) < 0 || add_all(&a, wanted, PyBUF_RECORDS) < 0 ||
                 add(&a, cotangent, PyBUF_RECORDS_RO) < 0 || end(&call, tfx_plan_result(plan, &spec, begin(&call))) < 0 ||
                 !(value = allocate(&spec, orders[0])) || add(&a, value, PyBUF_RECORDS) < 0 ||
                 end(&call, tfx_plan_gradients(plan, a.arrays, n, &a.arrays[2 * n], &a.arrays[2 * n + 1], &a.arrays[n],
                                               scaled ? &exponent : NULL, begin(&call))) < 0;
    close_arrays(&a);
    if (failed) {
        Py_XDECREF(value);
        return NULL;
    }
    return Py_BuildValue("NL", value, (long long)exponent);
}

static PyObject *assignment(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned long long plan;
    PyObject *operands, *result = NULL;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(args, "KO!n", &plan, &PyTuple_Type, &operands, &length)) {
        return NULL;
    }
    ptrdiff_t *values = PyMem_Calloc(length, sizeof *values);
    if (!values) {
        return PyErr_NoMemory();
    }
    Arrays a;
    Call call;
    if (open_operands(&a, operands, 0) == 0 && end(&call, tfx_plan_assignment(plan, a.arrays, a.n, values, length, begin(&call))) == 0) {
        result = tuple_of(values, length, sizeof *values);
    }
    close_arrays(&a);
    PyMem_Free(values);
    return result;
}

// Planning

static PyObject *take_tree(tfx_tree *t) {
    PyObject *fields = Py_BuildValue("NNNdddz", tuple_of(t->path, t->path_length, sizeof *t->path),
                                     tuple_of(t->sliced, t->sliced_length, sizeof *t->sliced),
                                     tuple_of(t->labels, t->labels_length, sizeof *t->labels), t->log2_flops, t->log2_size,
                                     t->peak_memory, t->text ? t->text : "");
    tfx_tree_free(t);
    return fields;
}

// Reads None, or the bytes of an array of int32.
static int read_list(PyObject *bytes, const int32_t **list, size_t *length) {
    char *data = NULL;
    Py_ssize_t size = 0;
    if (bytes != Py_None && PyBytes_AsStringAndSize(bytes, &data, &size) < 0) {
        return -1;
    }
    *list = (const int32_t *)data;
    *length = size / sizeof **list;
    return 0;
}

// Returns the tree of a search, or else a plan.
static PyObject *search_or_plan(PyObject *args, PyObject *keywords, int planning) {
    static char *names[] = {"", "", "optimizer", "minimize", "seconds", "seed", "runs", "max_size", "max_memory", "semiring",
                            "path", "sliced", NULL};
    const char *expr;
    PyObject *operands, *path = Py_None, *sliced = Py_None, *result = NULL;
    tfx_options o = {0};
    unsigned long long seed = 0, runs = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "sO!|$zzdKKddzOO", names, &expr, &PyTuple_Type, &operands, &o.optimizer,
                                     &o.minimize, &o.seconds, &seed, &runs, &o.max_size, &o.max_memory, &o.semiring, &path, &sliced) ||
        read_list(path, &o.path, &o.path_length) < 0 || read_list(sliced, &o.sliced, &o.sliced_length) < 0) {
        return NULL;
    }
    o.seed = seed;
    o.runs = runs;
    Arrays a;
    Call call;
    if (open_operands(&a, operands, 0) == 0) {
        tfx_plan plan;
        tfx_tree tree;
        tfx_call *c = begin(&call);
        if (end(&call, planning ? tfx_plan_new(expr, a.arrays, a.n, &o, &plan, c) : tfx_search(expr, a.arrays, a.n, &o, &tree, c)) == 0) {
            result = planning ? PyLong_FromUnsignedLongLong(plan) : take_tree(&tree);
        }
    }
    close_arrays(&a);
    return result;
}

static PyObject *search(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) { return search_or_plan(args, keywords, 0); }

static PyObject *new_plan(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) { return search_or_plan(args, keywords, 1); }

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned long long plan;
    Call call;
    tfx_tree tree;
    if (!PyArg_ParseTuple(args, "K", &plan) || end(&call, tfx_plan_tree(plan, &tree, begin(&call))) < 0) {
        return NULL;
    }
    return take_tree(&tree);
}

static PyObject *free_plan(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned long long plan;
    if (!PyArg_ParseTuple(args, "K", &plan)) {
        return NULL;
    }
    tfx_plan_free(plan);
    Py_RETURN_NONE;
}

static PyObject *set_threads(PyObject *Py_UNUSED(module), PyObject *args) {
    int threads;
    Call call;
    if (!PyArg_ParseTuple(args, "i", &threads) || end(&call, tfx_set_threads(threads, begin(&call))) < 0) {
        return NULL;
    }
    Py_RETURN_NONE;
}

// The module

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *type, *allocator, *kinds, *api;
    if (!PyArg_ParseTuple(args, "OOO!Ok", &type, &allocator, &PyTuple_Type, &kinds, &api, &main_thread) || spare_start(api) < 0) {
        return NULL;
    }
    for (int dtype = TFX_BOOL; dtype <= TFX_COMPLEX128; dtype++) {
        if (!(dtypes[dtype] = Py_XNewRef(PyTuple_GetItem(kinds, dtype - TFX_BOOL)))) {
            return NULL;
        }
    }
    if (!(orders[0] = PyUnicode_InternFromString("C")) || !(orders[1] = PyUnicode_InternFromString("F"))) {
        return NULL;
    }
    ndarray = Py_NewRef(type);
    empty = Py_NewRef(allocator);
    Py_RETURN_NONE;
}

#define METHOD(name, flags) {#name, (PyCFunction)(void (*)(void))name, flags, NULL}

static PyMethodDef methods[] = {
    METHOD(start, METH_VARARGS),
    METHOD(attempt, METH_FASTCALL),
    METHOD(run, METH_VARARGS),
    METHOD(gradients, METH_VARARGS),
    METHOD(assignment, METH_VARARGS),
    METHOD(search, METH_VARARGS | METH_KEYWORDS),
    METHOD(new_plan, METH_VARARGS | METH_KEYWORDS),
    METHOD(describe, METH_VARARGS),
    METHOD(free_plan, METH_VARARGS),
    METHOD(set_threads, METH_VARARGS),
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "pytfx._core", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__core(void) { return PyModule_Create(&definition); }
