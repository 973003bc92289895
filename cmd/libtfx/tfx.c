//go:build unix

// The functions of tfx.h. They are in C because a forked child must not enter Go at all.

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "_cgo_export.h"

static int forked;

static void note_fork(void) { forked = 1; }

// Go's constructor, which runs between these two, takes SIGPIPE and then ignores it on any
// thread that has called Go. The library writes to no pipe, so the host gets its own action back.
static struct sigaction on_broken_pipe;

__attribute__((constructor(101))) static void before_go(void) { sigaction(SIGPIPE, NULL, &on_broken_pipe); }

__attribute__((constructor)) static void after_go(void) {
    on_broken_pipe.sa_flags |= SA_ONSTACK;
    sigaction(SIGPIPE, &on_broken_pipe, NULL);
    pthread_atfork(NULL, NULL, note_fork);
}

static tfx_status refuse(tfx_call *call) {
    if (call) {
        snprintf(call->message, sizeof call->message, "tfx cannot run after a fork, since its threads stayed in the parent");
    }
    return TFX_FORKED;
}

// Go's declarations have no const.
#define IN(pointer) ((void *)(pointer))

tfx_status tfx_set_threads(int threads, tfx_call *call) { return forked ? refuse(call) : tfxGoSetThreads(threads, call); }

tfx_status tfx_einsum(const char *expr, const tfx_array *operands, size_t n, const tfx_array *result, tfx_call *call) {
    return forked ? refuse(call) : tfxGoEinsum(IN(expr), IN(operands), n, IN(result), call);
}

tfx_status tfx_einsum_result(const char *expr, const tfx_array *operands, size_t n, tfx_spec *result, tfx_call *call) {
    return forked ? refuse(call) : tfxGoEinsumResult(IN(expr), IN(operands), n, result, call);
}

tfx_status tfx_search(const char *expr, const tfx_array *operands, size_t n, const tfx_options *options, tfx_tree *tree,
                      tfx_call *call) {
    return forked ? refuse(call) : tfxGoSearch(IN(expr), IN(operands), n, IN(options), tree, call);
}

tfx_status tfx_plan_new(const char *expr, const tfx_array *operands, size_t n, const tfx_options *options, tfx_plan *plan,
                        tfx_call *call) {
    return forked ? refuse(call) : tfxGoPlanNew(IN(expr), IN(operands), n, IN(options), plan, call);
}

tfx_status tfx_plan_tree(tfx_plan plan, tfx_tree *tree, tfx_call *call) {
    return forked ? refuse(call) : tfxGoPlanTree(plan, tree, call);
}

tfx_status tfx_plan_result(tfx_plan plan, tfx_spec *result, tfx_call *call) {
    return forked ? refuse(call) : tfxGoPlanResult(plan, result, call);
}

tfx_status tfx_plan_run(tfx_plan plan, const tfx_array *operands, size_t n, const tfx_array *result, int64_t *exponent,
                        tfx_call *call) {
    return forked ? refuse(call) : tfxGoPlanRun(plan, IN(operands), n, IN(result), exponent, call);
}

tfx_status tfx_plan_gradients(tfx_plan plan, const tfx_array *operands, size_t n, const tfx_array *cotangent,
                              const tfx_array *result, const tfx_array *gradients, int64_t *exponent, tfx_call *call) {
    return forked ? refuse(call) : tfxGoPlanGradients(plan, IN(operands), n, IN(cotangent), IN(result), IN(gradients), exponent, call);
}

tfx_status tfx_plan_assignment(tfx_plan plan, const tfx_array *operands, size_t n, ptrdiff_t *values, size_t length,
                               tfx_call *call) {
    return forked ? refuse(call) : tfxGoPlanAssignment(plan, IN(operands), n, values, length, call);
}

void tfx_plan_free(tfx_plan plan) {
    if (!forked) {
        tfxGoPlanFree(plan);
    }
}

void tfx_tree_free(tfx_tree *tree) {
    if (tree) {
        free(tree->path);
        free(tree->sliced);
        free(tree->labels);
        free(tree->text);
        *tree = (tfx_tree){0};
    }
}
