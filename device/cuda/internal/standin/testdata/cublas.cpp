// cuBLAS's matrix products, as plain loops behind its documented rules.
#include <cublas_v2.h>

#include <algorithm>
#include <complex>
#include <cstring>

#include "standin.h"

struct cublasContext {
  CUstream stream;
  cublasMath_t math;
};

#undef ENTER
#define ENTER \
  Call call;  \
  if (call.refused) return CUBLAS_STATUS_INTERNAL_ERROR

// A handle belongs to the context that was current when it was made.
#define ENTER_HANDLE \
  ENTER;             \
  REQUIRE(owned(handle), CUBLAS_STATUS_NOT_INITIALIZED)

namespace {

// tf32 keeps 10 bits of mantissa.
float tf32(float x) { return __builtin_bit_cast(float, __builtin_bit_cast(unsigned, x) & ~0x1fffu); }
double tf32(double x) { return x; }
template <class T> std::complex<T> tf32(std::complex<T> z) { return {tf32(z.real()), tf32(z.imag())}; }
template <class T> T conjugate(T x) { return x; }
template <class T> std::complex<T> conjugate(std::complex<T> z) { return std::conj(z); }

// Matrices is a batch as it is stored.
template <class T> struct Matrices {
  CUdeviceptr address;
  long rows, cols, ld, stride, batch;
  cublasOperation_t op;

  T* data(CUcontext context) const {
    const long span = (batch - 1) * stride + (cols - 1) * ld + rows;
    return stride < 0 || address % sizeof(T) ? nullptr : (T*)host(context, address, span * sizeof(T));
  }

  std::vector<CUdeviceptr> columns() const {
    std::vector<CUdeviceptr> starts;
    for (long h = 0; h < batch; h++) {
      for (long j = 0; j < cols; j++) starts.push_back(address + (h * stride + j * ld) * sizeof(T));
    }
    std::sort(starts.begin(), starts.end());
    return starts;
  }

  T at(const T* data, long h, long i, long j) const {
    const T x = data[h * stride + (op == CUBLAS_OP_N ? i + j * ld : j + i * ld)];
    return op == CUBLAS_OP_C ? conjugate(x) : x;
  }
};

// apart reports whether no element of c is also another of c, or one of a or b.
template <class T> bool apart(const Matrices<T>& c, const Matrices<T>& a, const Matrices<T>& b) {
  const auto written = c.columns();
  const size_t length = c.rows * sizeof(T);
  for (size_t i = 1; i < written.size(); i++) {
    if (written[i] - written[i - 1] < length) return false;
  }
  for (const auto& operand : {a, b}) {
    for (CUdeviceptr start : operand.columns()) {
      const auto next = std::upper_bound(written.begin(), written.end(), start - length);
      if (next != written.end() && *next < start + operand.rows * sizeof(T)) return false;
    }
  }
  return true;
}

bool known(cublasOperation_t op) { return op == CUBLAS_OP_N || op == CUBLAS_OP_T || op == CUBLAS_OP_C; }

template <class T, class C>
cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const C* alpha,
                    const C* A, int lda, long long stride_a, const C* B, int ldb, long long stride_b, const C* beta, C* result,
                    int ldc, long long stride_c, int batch) {
  ENTER_HANDLE;
  REQUIRE(known(op_a) && known(op_b), CUBLAS_STATUS_INVALID_VALUE);
  REQUIRE(m >= 0 && n >= 0 && k >= 0 && batch >= 0, CUBLAS_STATUS_INVALID_VALUE);
  const bool plain_a = op_a == CUBLAS_OP_N, plain_b = op_b == CUBLAS_OP_N;
  const Matrices<T> a{(CUdeviceptr)A, plain_a ? m : k, plain_a ? k : m, lda, stride_a, batch, op_a};
  const Matrices<T> b{(CUdeviceptr)B, plain_b ? k : n, plain_b ? n : k, ldb, stride_b, batch, op_b};
  const Matrices<T> c{(CUdeviceptr)result, m, n, ldc, stride_c, batch, CUBLAS_OP_N};
  REQUIRE(lda >= std::max(1L, a.rows) && ldb >= std::max(1L, b.rows) && ldc >= std::max(1, m), CUBLAS_STATUS_INVALID_VALUE);
  REQUIRE(alpha && beta && (size_t)alpha % alignof(C) == 0 && (size_t)beta % alignof(C) == 0, CUBLAS_STATUS_INVALID_VALUE);
  if (m == 0 || n == 0 || batch == 0) return CUBLAS_STATUS_SUCCESS;

  // cuBLAS leaves these undefined, and would fault or give wrong numbers.
  CUcontext context = current();
  REQUIRE(k > 0 && a.data(context) && b.data(context) && c.data(context), CUBLAS_STATUS_EXECUTION_FAILED);
  REQUIRE(apart(c, a, b), CUBLAS_STATUS_EXECUTION_FAILED);
  REQUIRE(owned(handle->stream), CUBLAS_STATUS_EXECUTION_FAILED);

  // cuBLASLt 13.6 is reported to fail on these.
  REQUIRE(std::max({a.ld * a.cols, b.ld * b.cols, c.ld * c.cols}) < 1L << 31, CUBLAS_STATUS_EXECUTION_FAILED);
  if (room() < setting("scratch")) return CUBLAS_STATUS_ALLOC_FAILED;

  const T scale = *(const T*)alpha, keep = *(const T*)beta;
  const bool rounded = handle->math == CUBLAS_TF32_TENSOR_OP_MATH;
  setting("products")++;
  enqueue(handle->stream, [=] {
    T *x = a.data(context), *y = b.data(context), *z = c.data(context);
    if (!x || !y || !z) {
      context->fault = (CUresult)violation(CUDA_ERROR_ILLEGAL_ADDRESS, "a product", "ran after its memory was freed");
      return;
    }
    for (long h = 0; h < batch; h++) {
      for (long j = 0; j < n; j++) {
        for (long i = 0; i < m; i++) {
          T sum = 0, &out = z[h * stride_c + i + j * ldc];
          for (long p = 0; p < k; p++) {
            const T u = a.at(x, h, i, p), v = b.at(y, h, p, j);
            sum += rounded ? tf32(u) * tf32(v) : u * v;
          }
          out = keep == T(0) ? scale * sum : scale * sum + keep * out;
        }
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

const char* cublasGetStatusName(cublasStatus_t status) {
  switch (status) {
#define NAME(s) case CUBLAS_STATUS_##s: return "CUBLAS_STATUS_" #s;
    NAME(NOT_INITIALIZED) NAME(ALLOC_FAILED) NAME(INVALID_VALUE) NAME(EXECUTION_FAILED) NAME(INTERNAL_ERROR)
    default: return "<unknown>";
  }
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  ENTER;
  REQUIRE(current() != nullptr, CUBLAS_STATUS_NOT_INITIALIZED);
  if (room() < setting("scratch")) return CUBLAS_STATUS_ALLOC_FAILED;
  current()->objects.insert(*handle = new cublasContext{nullptr, CUBLAS_DEFAULT_MATH});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  ENTER_HANDLE;
  current()->objects.erase(handle);
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  ENTER_HANDLE;
  REQUIRE(owned(stream), CUBLAS_STATUS_INVALID_VALUE);
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t math) {
  ENTER_HANDLE;
  REQUIRE(math == CUBLAS_DEFAULT_MATH || math == CUBLAS_TF32_TENSOR_OP_MATH, CUBLAS_STATUS_INVALID_VALUE);
  handle->math = math;
  return CUBLAS_STATUS_SUCCESS;
}

#define GEMM(letter, T, C)                                                                                                     \
  cublasStatus_t cublas##letter##gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,     \
                                      int k, const C* alpha, const C* a, int lda, const C* b, int ldb, const C* beta, C* c,    \
                                      int ldc) {                                                                               \
    return gemm<T>(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);                              \
  }                                                                                                                            \
  cublasStatus_t cublas##letter##gemmStridedBatched(                                                                           \
      cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const C* alpha, const C* a,  \
      int lda, long long stride_a, const C* b, int ldb, long long stride_b, const C* beta, C* c, int ldc, long long stride_c,  \
      int batch) {                                                                                                             \
    return gemm<T>(handle, op_a, op_b, m, n, k, alpha, a, lda, stride_a, b, ldb, stride_b, beta, c, ldc, stride_c, batch);     \
  }
GEMM(S, float, float)
GEMM(D, double, double)
GEMM(C, std::complex<float>, cuComplex)
GEMM(Z, std::complex<double>, cuDoubleComplex)
