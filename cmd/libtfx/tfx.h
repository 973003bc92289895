/* tfx.h: contraction of tensor networks, and the search for its order.
 *
 * "make libtfx" writes this header and libtfx.so to the folder dist.
 *
 * An expression is an einsum in UTF-8, such as "ij,jk->ik"; every code point outside
 * ASCII is a label too. Any thread may call any function at any time, but a signal
 * handler may not. The library keeps no pointer of the caller's once a call has returned.
 *
 * The library holds the Go runtime, which starts threads when it is loaded. So it cannot
 * be unloaded, and in the child of a fork every call gives TFX_FORKED. A signal handler
 * that is installed after loading must have SA_ONSTACK, and SIGURG is the runtime's.
 */
#ifndef TFX_H
#define TFX_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    TFX_OK,
    TFX_INVALID,   /* the expression, a shape, an option or a handle is wrong */
    TFX_DTYPE,     /* an array's dtype is unknown, or not the one required */
    TFX_LAYOUT,    /* an array is misaligned, or a destination's elements may coincide */
    TFX_NO_MEMORY, /* no slicing fits in the memory available, or in max_memory */
    TFX_TOO_LARGE, /* the optimizer gave up, or the run would take over a year */
    TFX_CANCELLED, /* destinations are left undefined */
    TFX_FORKED,    /* this process is a forked child of one that loaded the library */
    TFX_INTERNAL   /* a bug in tfx */
} tfx_status;

/* Operands are promoted as in NumPy. A bool is one byte, which must be 0 or 1. */
enum { TFX_BOOL = 1, TFX_INT32, TFX_INT64, TFX_FLOAT32, TFX_FLOAT64, TFX_COMPLEX64, TFX_COMPLEX128 };

/* A view of the caller's memory. Planning and searching read only dtype, rank and shape. */
typedef struct {
    void *data; /* the element whose indices are all 0, aligned for its real type */
    int32_t dtype;
    int32_t rank;
    const ptrdiff_t *shape;
    const ptrdiff_t *strides; /* in bytes, of any sign, in whole elements; NULL for row-major */
} tfx_array;

enum { TFX_MAX_RESULT_RANK = 64, TFX_MESSAGE_SIZE = 512 };

/* What a result will be. */
typedef struct {
    int32_t dtype;
    int32_t rank;
    ptrdiff_t shape[TFX_MAX_RESULT_RANK];
} tfx_spec;

/* The last argument of a call, for that call alone while it lasts. It may be NULL. */
typedef struct {
    /* If not NULL, a long call asks this 20 times a second, on the calling thread, and
     * stops with TFX_CANCELLED unless it returns 0. It must return, not jump or throw. */
    int (*cancel)(void *context);
    void *context;
    char message[TFX_MESSAGE_SIZE]; /* set unless the status is TFX_OK */
} tfx_call;

/* How to plan. Zero in a field, or NULL for the whole, gives the default. */
typedef struct {
    const char *optimizer; /* a name from docs/guides/paths.md: "auto", or "search" with seconds or minimize */
    const char *minimize;  /* "flops", "size" or "time" */
    double seconds;        /* the budget of the search */
    uint64_t seed;
    uint64_t runs;     /* how often the plan will run, which repays a longer search by "auto" */
    double max_size;   /* slice until no step makes more elements */
    /* The rest are not for tfx_search. */
    double max_memory;    /* slice until the result and the intermediates take no more bytes */
    const char *semiring; /* "max-plus", "min-plus", "max-times", "log-sum-exp" or "mod-P" */
    const int32_t *path;  /* a path to follow, as in tfx_tree, in place of a search */
    size_t path_length;
    const int32_t *sliced; /* labels to slice, besides any others */
    size_t sliced_length;
} tfx_options;

/* An order of contraction. A label is given by its code point, except that the last axis
 * under an ellipsis is -2, the one before it -3, and so on. */
typedef struct {
    /* Each step lists positions in the list of tensors, and then -1. It removes those
     * tensors and appends their contraction, as in opt_einsum. */
    int32_t *path;
    size_t path_length;
    int32_t *sliced;
    size_t sliced_length;
    double log2_flops; /* of the multiply-adds of all slices */
    double log2_size;  /* of the elements in the largest result of a step, within a slice */
    /* The rest are zero from tfx_search. */
    double peak_memory; /* bytes */
    int32_t *labels;    /* all of them, in the order of tfx_plan_assignment */
    size_t labels_length;
    char *text; /* the steps and their costs, for a person */
} tfx_tree;

/* A contraction prepared for fixed dtypes and shapes, and any strides. 0 is no plan. */
typedef uint64_t tfx_plan;

/* Sets how many threads a search or a new plan uses; 0 restores the default, of all cores. */
tfx_status tfx_set_threads(int threads, tfx_call *call);

/* Contracts n operands into result, which may overlap them. It keeps the plans of recent calls. */
tfx_status tfx_einsum(const char *expr, const tfx_array *operands, size_t n, const tfx_array *result, tfx_call *call);

/* Tells what to allocate for tfx_einsum, or fails if there is no room for that. */
tfx_status tfx_einsum_result(const char *expr, const tfx_array *operands, size_t n, tfx_spec *result, tfx_call *call);

/* Finds a path and slices. Free the tree with tfx_tree_free. */
tfx_status tfx_search(const char *expr, const tfx_array *operands, size_t n, const tfx_options *options, tfx_tree *tree,
                      tfx_call *call);

/* Makes a plan, even one that is too large to run. Free it with tfx_plan_free. */
tfx_status tfx_plan_new(const char *expr, const tfx_array *operands, size_t n, const tfx_options *options, tfx_plan *plan,
                        tfx_call *call);

/* Describes a plan. Free the tree with tfx_tree_free. */
tfx_status tfx_plan_tree(tfx_plan plan, tfx_tree *tree, tfx_call *call);

/* Tells what to allocate for a run, or fails if there is no room for that. */
tfx_status tfx_plan_result(tfx_plan plan, tfx_spec *result, tfx_call *call);

/* Contracts the operands into result, which may overlap them. If exponent is not NULL, the
 * run cannot overflow or underflow, and the value is result * 2^exponent. */
tfx_status tfx_plan_run(tfx_plan plan, const tfx_array *operands, size_t n, const tfx_array *result, int64_t *exponent,
                        tfx_call *call);

/* Is like tfx_plan_run, and also writes the gradients of Re<cotangent, result>, which share
 * the exponent. Each of the n gradients is like its operand, or has dtype 0 if it is not
 * wanted. Neither they nor the result may overlap any other array. */
tfx_status tfx_plan_gradients(tfx_plan plan, const tfx_array *operands, size_t n, const tfx_array *cotangent,
                              const tfx_array *result, const tfx_array *gradients, int64_t *exponent, tfx_call *call);

/* In max-plus, min-plus or max-times, writes for each of the tree's labels the value that it
 * has in the best term. The length must be the tree's labels_length. */
tfx_status tfx_plan_assignment(tfx_plan plan, const tfx_array *operands, size_t n, ptrdiff_t *values, size_t length,
                               tfx_call *call);

/* Frees a plan, once the calls that use it have ended. It ignores what is not a plan. */
void tfx_plan_free(tfx_plan plan);

/* Frees what a tree points to, and clears it. */
void tfx_tree_free(tfx_tree *tree);

#ifdef __cplusplus
}
#endif

#endif
