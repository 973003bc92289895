// malloc maps new pages for each large block, and the system takes longer to clear those than
// tfx takes over many a contraction. So one dead result is kept, for a second or two.
// NumPy still owns each array, through a handler as in its proposal NEP 49.

#include "spare.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

// A block begins with a header, in a huge page of its own so that the data fills whole ones.
enum { HEADER = 2 << 20 };

typedef struct {
    size_t size;
} Block;

static _Atomic(Block *) spare;
static atomic_bool touched, sweeping;

static void *data_of(Block *block) { return (char *)block + HEADER; }

static Block *block_of(void *data) { return (Block *)((char *)data - HEADER); }

static void *take(void *Py_UNUSED(context), size_t size) {
    Block *block = atomic_exchange(&spare, NULL);
    if (block && size <= block->size && block->size - size <= size / 8) {
        return data_of(block);
    }
    free(block);
    void *memory;
    if (size > SIZE_MAX - HEADER || posix_memalign(&memory, HEADER, HEADER + size)) {
        return NULL;
    }
    block = memory;
    block->size = size;
#ifdef MADV_HUGEPAGE
    madvise(data_of(block), size, MADV_HUGEPAGE);
#endif
    return data_of(block);
}

static void *sweep(void *Py_UNUSED(argument)) {
    do {
        sleep(1);
    } while (atomic_exchange(&touched, 0));
    atomic_store(&sweeping, 0);
    free(atomic_exchange(&spare, NULL));
    return NULL;
}

static int is_limited(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

static void give(void *Py_UNUSED(context), void *data, size_t Py_UNUSED(size)) {
    if (!data) {
        return;
    }
    // The spare must deny memory to nothing else. The system may take its pages, but not its addresses.
    Block *block = block_of(data);
    if (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA) || madvise(data, block->size / HEADER * HEADER, MADV_FREE) != 0) {
        free(block);
        return;
    }
    free(atomic_exchange(&spare, block));
    atomic_store(&touched, 1);
    if (!atomic_exchange(&sweeping, 1)) {
        pthread_t sweeper;
        if (pthread_create(&sweeper, NULL, sweep, NULL) == 0) {
            pthread_detach(sweeper);
        } else {
            atomic_store(&sweeping, 0);
        }
    }
}

static void *take_zeros(void *context, size_t count, size_t size) {
    void *data = size && count > SIZE_MAX / size ? NULL : take(context, count * size);
    return data ? memset(data, 0, count * size) : NULL;
}

static void *resize(void *context, void *old, size_t size) {
    void *data = take(context, size);
    if (data && old) {
        memcpy(data, old, size < block_of(old)->size ? size : block_of(old)->size);
        free(block_of(old));
    }
    return data;
}

// Version 1 of PyDataMem_Handler, and two places in the table of NumPy's ABI 2. They are
// spelt out so that a build needs no NumPy.
static struct {
    char name[127];
    uint8_t version;
    void *context;
    void *(*malloc)(void *, size_t);
    void *(*calloc)(void *, size_t, size_t);
    void *(*realloc)(void *, void *, size_t);
    void (*free)(void *, void *, size_t);
} handler = {"pytfx", 1, NULL, take, take_zeros, resize, give};

enum { ABI = 0x02000000, GET_ABI = 0, SET_HANDLER = 304 };

static PyObject *capsule, *(*set_handler)(PyObject *);

int spare_start(PyObject *numpy_api) {
    void **table = PyCapsule_GetPointer(numpy_api, NULL);
    if (!table) {
        return -1;
    }
    if (((unsigned (*)(void))table[GET_ABI])() != ABI) {
        PyErr_SetString(PyExc_ImportError, "pytfx needs NumPy 2");
        return -1;
    }
    set_handler = (PyObject * (*)(PyObject *)) table[SET_HANDLER];
    return (capsule = PyCapsule_New(&handler, "mem_handler", NULL)) ? 0 : -1;
}

PyObject *spare_enter(void) { return set_handler(capsule); }

void spare_leave(PyObject *former) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    Py_XDECREF(set_handler(former));
    Py_DECREF(former);
    PyErr_Restore(type, value, traceback);
}
