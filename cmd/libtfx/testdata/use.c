// A program that uses all of tfx.h. It prints "ok", or the check that failed.

#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tfx.h"

static tfx_call call;

#define CHECK(condition) \
    if (!(condition)) printf("line %d: %s\n%s\n", __LINE__, #condition, call.message), exit(1)

static const ptrdiff_t square[] = {2, 2};
static double a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8}, c[4];
static tfx_array operands[] = {{a, TFX_FLOAT64, 2, square, NULL}, {b, TFX_FLOAT64, 2, square, NULL}};
static const tfx_array result = {c, TFX_FLOAT64, 2, square, NULL};

static int holds(const double *x, double p, double q, double r, double s) { return x[0] == p && x[1] == q && x[2] == r && x[3] == s; }

static void einsum(void) {
    tfx_spec spec;
    CHECK(tfx_einsum_result("ij,jk->ik", operands, 2, &spec, &call) == TFX_OK);
    CHECK(spec.dtype == TFX_FLOAT64 && spec.rank == 2 && spec.shape[0] == 2 && spec.shape[1] == 2);
    CHECK(tfx_einsum("ij,jk->ik", operands, 2, &result, NULL) == TFX_OK && holds(c, 19, 22, 43, 50));

    const ptrdiff_t backwards[] = {-16, -8};
    const tfx_array reversed = {a + 3, TFX_FLOAT64, 2, square, backwards};
    CHECK(tfx_einsum("ij->ji", &reversed, 1, &result, &call) == TFX_OK && holds(c, 4, 2, 3, 1));
}

static void errors(void) {
    CHECK(tfx_einsum("ij,j?->i", operands, 2, &result, &call) == TFX_INVALID && strstr(call.message, "character 5"));
    CHECK(tfx_einsum(NULL, operands, 2, &result, &call) == TFX_INVALID);
    CHECK(tfx_einsum("ij,jk", NULL, 2, &result, &call) == TFX_INVALID);
    CHECK(tfx_einsum("ij,jk", operands, 2, NULL, NULL) == TFX_INVALID);
    CHECK(tfx_einsum_result("ij,jk", operands, 2, NULL, &call) == TFX_INVALID);
    CHECK(tfx_einsum("ij,jk", operands, 2, &(tfx_array){c, TFX_INT64, 2, square, NULL}, &call) == TFX_DTYPE);
    CHECK(tfx_einsum("ij", &(tfx_array){a, 99, 2, square, NULL}, 1, &result, &call) == TFX_DTYPE);
    CHECK(tfx_einsum("ij", &(tfx_array){(char *)a + 1, TFX_FLOAT64, 2, square, NULL}, 1, &result, &call) == TFX_LAYOUT);
    CHECK(tfx_einsum("ij,jk", operands, 2, &(tfx_array){c, TFX_FLOAT64, 2, square, (ptrdiff_t[]){8, 8}}, &call) == TFX_LAYOUT);
    CHECK(tfx_set_threads(-1, &call) == TFX_INVALID);

    const tfx_array vector = {NULL, TFX_FLOAT64, 1, (ptrdiff_t[]){1 << 25}, NULL}, two[] = {vector, vector};
    tfx_spec spec;
    CHECK(tfx_einsum_result("i,j", two, 2, &spec, &call) == TFX_NO_MEMORY);
}

static void plans(void) {
    tfx_plan plan;
    tfx_tree tree;
    const tfx_options sliced = {.path = (int32_t[]){0, 1, -1}, .path_length = 3, .sliced = (int32_t[]){'j'}, .sliced_length = 1};
    CHECK(tfx_plan_new("ij,jk->ik", operands, 2, &sliced, &plan, &call) == TFX_OK);
    CHECK(tfx_plan_tree(plan, &tree, &call) == TFX_OK && tree.sliced_length == 1 && tree.sliced[0] == 'j');
    CHECK(tree.log2_flops == 3 && tree.labels_length == 3 && tree.text);
    tfx_tree_free(&tree);
    tfx_spec spec;
    CHECK(tfx_plan_result(plan, &spec, &call) == TFX_OK && spec.rank == 2);
    CHECK(tfx_plan_run(plan, operands, 2, &result, NULL, &call) == TFX_OK && holds(c, 19, 22, 43, 50));
    int64_t exponent;
    CHECK(tfx_plan_run(plan, operands, 2, &result, &exponent, &call) == TFX_OK && exponent == 6 && c[3] == 50. / 64);

    double weights[] = {1, 0, 0, 1}, slope[4];
    const tfx_array cotangent = {weights, TFX_FLOAT64, 2, square, NULL}, gradients[] = {{slope, TFX_FLOAT64, 2, square, NULL}, {0}};
    CHECK(tfx_plan_gradients(plan, operands, 2, &cotangent, &result, gradients, NULL, &call) == TFX_OK);
    CHECK(holds(slope, 5, 7, 6, 8) && holds(c, 19, 22, 43, 50));
    tfx_plan_free(plan);
    tfx_plan_free(plan);
    CHECK(tfx_plan_run(plan, operands, 2, &result, NULL, &call) == TFX_INVALID && strstr(call.message, "freed"));

    ptrdiff_t values[3];
    CHECK(tfx_plan_new("ij,jk->", operands, 2, &(tfx_options){.semiring = "max-plus"}, &plan, &call) == TFX_OK);
    CHECK(tfx_plan_assignment(plan, operands, 2, values, 2, &call) == TFX_INVALID);
    CHECK(tfx_plan_assignment(plan, operands, 2, values, 3, &call) == TFX_OK && values[0] == 1 && values[1] == 1 && values[2] == 1);
    tfx_plan_free(plan);
}

static int on_second_poll(void *polls) { return ++*(int *)polls == 2; }

static void search_and_cancel(void) {
    const ptrdiff_t big[] = {1 << 15, 1 << 15}, still[] = {0, 0};
    const tfx_array matrix = {a, TFX_FLOAT64, 2, big, still}, chain[] = {matrix, matrix, {a, TFX_FLOAT64, 1, big, still}};
    tfx_tree tree;
    CHECK(tfx_search("ij,jk,k->i", chain, 3, NULL, &tree, &call) == TFX_OK && fabs(tree.log2_flops - 31) < 1e-9);
    CHECK(tree.path_length == 6 && !memcmp(tree.path, (int32_t[]){1, 2, -1, 0, 1, -1}, 6 * sizeof(int32_t)));
    tfx_tree_free(&tree);

    // This would take many minutes.
    const tfx_array ring[] = {matrix, matrix, matrix}, scalar = {c, TFX_FLOAT64, 0, NULL, NULL};
    int polls = 0;
    tfx_plan plan;
    tfx_call cancelling = {.cancel = on_second_poll, .context = &polls};
    CHECK(tfx_plan_new("ij,jk,ki->", ring, 3, &(tfx_options){.max_memory = 1 << 26}, &plan, &call) == TFX_OK);
    CHECK(tfx_plan_run(plan, ring, 3, &scalar, NULL, &cancelling) == TFX_CANCELLED && polls == 2);
    tfx_plan_free(plan);
}

static void forking(void) {
    pid_t child = fork();
    if (child == 0) {
        tfx_plan_free(1);
        _exit(tfx_einsum("ij,jk", operands, 2, &result, &call) != TFX_FORKED || !strstr(call.message, "fork"));
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int main(void) {
    CHECK(tfx_set_threads(2, &call) == TFX_OK);
    einsum();
    errors();
    plans();
    search_and_cancel();
    forking();
    puts("ok");
    return 0;
}
