// The state that the stand-ins for the driver, cuBLAS and NVRTC share. They are one
// library under three names. NVIDIA's headers declare what they define, so a wrong
// signature does not compile, and a wrong name is not exported.
#pragma once

#include <cuda.h>

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

struct CUctx_st {
  CUdevice device = 0;
  int users = 0;
  CUresult fault = CUDA_SUCCESS;  // lasts as long as the context, as on a GPU
  std::set<void*> objects;        // its streams, modules, functions and cuBLAS handles
};

// Work waits in its stream until the host does, which is as late as a GPU may run it.
struct CUstream_st {
  CUcontext context;
  std::vector<std::function<void()>> queue;
};

constexpr int DEVICES = 2, PROCESSORS = 4;

// A Call holds the library's lock, and is one of those that a test can make fail.
struct Call {
  std::lock_guard<std::recursive_mutex> lock;
  bool refused;
  Call();
};

// setting is a number that tests read and write, through standinSetting.
long& setting(const std::string& name);

// violation reports a broken rule, and returns status.
int violation(int status, const char* function, const std::string& rule);

#define REQUIRE(condition, status) \
  if (!(condition)) return (decltype(status))violation(status, __func__, "requires " #condition)

// current returns the calling thread's context, or null.
CUcontext current();

// owned reports whether the current context has the object.
bool owned(void* object);

// room returns the bytes that the current context's device could still give.
long room();

// host returns where device memory really is, or null unless it all lies in one
// allocation of the context.
char* host(CUcontext context, CUdeviceptr address, size_t bytes);

void enqueue(CUstream stream, std::function<void()> work);

#define ENTER  \
  Call call;   \
  if (call.refused) return CUDA_ERROR_UNKNOWN

#define ENTER_CONTEXT \
  ENTER;              \
  REQUIRE(current() != nullptr, CUDA_ERROR_INVALID_CONTEXT)

// Image is what the stand-in for NVRTC gives for a cubin or PTX. Like a cubin, it
// holds zero bytes.
struct Image {
  char magic[8];
  int architecture;
  bool portable;
  char library[1024];
};
constexpr char MAGIC[8] = "standin";
