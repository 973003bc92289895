// An allocator for large results, which gives the memory of the last one that died to the next.

#define Py_LIMITED_API 0x030B0000
#include <Python.h>

// Takes the capsule of NumPy's C interface. It returns -1 with an exception if it fails.
int spare_start(PyObject *numpy_api);

// Makes NumPy use the allocator in this thread, and returns its former one, or NULL with an exception.
PyObject *spare_enter(void);

// Puts that back, and steals the reference. It keeps any exception that is set.
void spare_leave(PyObject *former);
