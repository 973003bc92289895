// Devices, contexts, streams and memory.
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "standin.h"

namespace {

struct Allocation {
  CUcontext context;
  size_t bytes;
  char* data;
};

// Device addresses come from a range that faults if the host follows one. None is
// given out twice, and they are far apart, so a stray access finds no allocation.
constexpr size_t ADDRESS_RANGE = 1ULL << 44, GAP = 1 << 20, LARGE = 64 << 20;

std::recursive_mutex mutex;
bool initialized;
CUctx_st primaries[DEVICES];
thread_local std::vector<CUcontext> stack;
std::map<CUdeviceptr, Allocation> allocations;
size_t used[DEVICES];
CUdeviceptr next_address, end_address;

bool valid(CUdevice device) { return initialized && 0 <= device && device < setting("devices"); }

CUresult drain(CUstream stream) {
  for (auto& work : stream->queue) {
    if (stream->context->fault == CUDA_SUCCESS) work();
  }
  stream->queue.clear();
  return stream->context->fault;
}

void release(std::map<CUdeviceptr, Allocation>::iterator it) {
  const Allocation& a = it->second;
  a.bytes > LARGE ? (void)munmap(a.data, a.bytes) : free(a.data);
  used[a.context->device] -= a.bytes;
  allocations.erase(it);
}

}  // namespace

long& setting(const std::string& name) {
  static std::map<std::string, long> settings = {{"devices", DEVICES}, {"version", 12090}, {"capability", 90}, {"memory", 40L << 30}};
  return settings[name];
}

extern "C" long* standinSetting(const char* name) {
  std::lock_guard lock(mutex);
  return &setting(name);
}

Call::Call() : lock(mutex) {
  static long& countdown = setting("fail");
  refused = countdown > 0 && --countdown == 0;
}

int violation(int status, const char* function, const std::string& rule) {
  if (!setting("quiet")) fprintf(stderr, "CUDA stand-in: %s %s\n", function, rule.c_str());
  setting("violations")++;
  return status;
}

CUcontext current() { return stack.empty() || stack.back()->users == 0 ? nullptr : stack.back(); }

bool owned(void* object) { return current() && current()->objects.count(object); }

long room() { return setting("memory") - used[current()->device]; }

char* host(CUcontext context, CUdeviceptr address, size_t bytes) {
  auto it = allocations.upper_bound(address);
  if (it == allocations.begin()) return nullptr;
  const auto& [start, a] = *--it;
  const bool inside = bytes <= a.bytes && address - start <= a.bytes - bytes;
  return inside && a.context == context ? a.data + (address - start) : nullptr;
}

void enqueue(CUstream stream, std::function<void()> work) {
  if (stream->queue.size() == 1024) drain(stream);
  stream->queue.push_back(std::move(work));
}

CUresult cuInit(unsigned flags) {
  ENTER;
  REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
  if (!initialized) {
    next_address = (CUdeviceptr)mmap(nullptr, ADDRESS_RANGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(next_address != (CUdeviceptr)MAP_FAILED, CUDA_ERROR_OPERATING_SYSTEM);
    end_address = next_address + ADDRESS_RANGE;
  }
  initialized = true;
  return setting("devices") > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* version) {
  ENTER;
  *version = setting("version");
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  switch (error) {
#define NAME(e) case CUDA_ERROR_##e: *name = "CUDA_ERROR_" #e; return CUDA_SUCCESS;
    NAME(INVALID_VALUE) NAME(NO_DEVICE) NAME(INVALID_DEVICE) NAME(INVALID_IMAGE) NAME(INVALID_CONTEXT) NAME(NO_BINARY_FOR_GPU)
    NAME(INVALID_HANDLE) NAME(NOT_FOUND) NAME(ILLEGAL_ADDRESS) NAME(ILLEGAL_STATE) NAME(LAUNCH_FAILED) NAME(UNKNOWN)
    default: *name = nullptr; return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuDeviceGetCount(int* count) {
  ENTER;
  REQUIRE(initialized, CUDA_ERROR_NOT_INITIALIZED);
  *count = setting("devices");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  ENTER;
  REQUIRE(valid(ordinal), CUDA_ERROR_INVALID_DEVICE);
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  ENTER;
  REQUIRE(valid(device) && length > 0, CUDA_ERROR_INVALID_VALUE);
  snprintf(name, length, "Stand-in %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  ENTER;
  REQUIRE(valid(device), CUDA_ERROR_INVALID_DEVICE);
  *bytes = setting("memory");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  ENTER;
  REQUIRE(valid(device), CUDA_ERROR_INVALID_DEVICE);
  const std::map<CUdevice_attribute, int> known = {
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, PROCESSORS},
      {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
      {CU_DEVICE_ATTRIBUTE_INTEGRATED, setting("integrated")},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, setting("capability") / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, setting("capability") % 10}};
  REQUIRE(known.count(attribute), CUDA_ERROR_INVALID_VALUE);
  *value = known.at(attribute);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  ENTER;
  REQUIRE(valid(device), CUDA_ERROR_INVALID_DEVICE);
  *context = &primaries[device];
  (*context)->device = device, (*context)->users++, setting("contexts")++;
  return CUDA_SUCCESS;
}

// The real driver frees what a context still has. Here that is a leak.
CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  Call call;
  REQUIRE(valid(device) && primaries[device].users > 0, CUDA_ERROR_INVALID_CONTEXT);
  CUcontext context = &primaries[device];
  size_t leaked_objects = 0, leaked_bytes = 0;
  setting("contexts")--;
  if (--context->users == 0) {
    leaked_objects = context->objects.size(), leaked_bytes = used[device];
    for (auto it = allocations.begin(); it != allocations.end();) it->second.context == context ? release(it++) : (void)++it;
    *context = {};
  }
  REQUIRE(leaked_objects == 0 && leaked_bytes == 0, CUDA_ERROR_ILLEGAL_STATE);
  return call.refused ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  ENTER;
  REQUIRE(primaries <= context && context < primaries + DEVICES && context->users > 0, CUDA_ERROR_INVALID_CONTEXT);
  stack.push_back(context), setting("pushed")++;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  Call call;
  REQUIRE(!stack.empty(), CUDA_ERROR_INVALID_CONTEXT);
  if (context) *context = stack.back();
  stack.pop_back(), setting("pushed")--;
  return call.refused ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  ENTER_CONTEXT;
  *device = current()->device;
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  ENTER_CONTEXT;
  REQUIRE(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE);
  *stream = new CUstream_st{current(), {}};
  current()->objects.insert(*stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  Call call;
  REQUIRE(owned(stream), CUDA_ERROR_INVALID_HANDLE);
  setting("waits")++;
  const CUresult fault = drain(stream);
  return call.refused ? CUDA_ERROR_UNKNOWN : fault;
}

CUresult cuStreamDestroy(CUstream stream) {
  ENTER_CONTEXT;
  REQUIRE(owned(stream), CUDA_ERROR_INVALID_HANDLE);
  drain(stream);
  current()->objects.erase(stream);
  delete stream;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  ENTER_CONTEXT;
  *total = setting("memory"), *free = std::max(room() - setting("cached"), 0L);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  ENTER_CONTEXT;
  REQUIRE(bytes > 0, CUDA_ERROR_INVALID_VALUE);
  if (bytes > (size_t)room()) return CUDA_ERROR_OUT_OF_MEMORY;
  REQUIRE(bytes + 2 * GAP < end_address - next_address, CUDA_ERROR_OUT_OF_MEMORY);
  // A small block starts as NaNs. A large one takes memory only where it is touched.
  void* data = bytes > LARGE ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                             : memset(malloc(bytes), 0xff, bytes);
  REQUIRE(data != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  *address = next_address += GAP;
  next_address += (bytes + 255) / 256 * 256;
  allocations[*address] = {current(), bytes, (char*)data};
  used[current()->device] += bytes, setting("allocations")++;
  return CUDA_SUCCESS;
}

// Nothing promises that this waits, so queued work that needs the block will fault.
CUresult cuMemFree(CUdeviceptr address) {
  ENTER_CONTEXT;
  REQUIRE(allocations.count(address) && host(current(), address, 1), CUDA_ERROR_INVALID_VALUE);
  release(allocations.find(address));
  return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* bytes, CUdeviceptr address) {
  ENTER_CONTEXT;
  if (!host(current(), address, 1)) return CUDA_ERROR_NOT_FOUND;
  const auto it = --allocations.upper_bound(address);
  *base = it->first, *bytes = it->second.bytes;
  return CUDA_SUCCESS;
}

static CUresult copy(CUdeviceptr device, size_t bytes, CUstream stream, std::function<void(char*)> move) {
  ENTER_CONTEXT;
  REQUIRE(owned(stream), CUDA_ERROR_INVALID_HANDLE);
  REQUIRE(host(current(), device, bytes), CUDA_ERROR_INVALID_VALUE);
  enqueue(stream, [=] {
    if (char* data = host(stream->context, device, bytes)) return move(data);
    stream->context->fault = (CUresult)violation(CUDA_ERROR_ILLEGAL_ADDRESS, "a copy", "ran after its memory was freed");
  });
  return current()->fault;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dst, const void* src, size_t bytes, CUstream stream) {
  return copy(dst, bytes, stream, [=](char* data) { memcpy(data, src, bytes); });
}

CUresult cuMemcpyDtoHAsync(void* dst, CUdeviceptr src, size_t bytes, CUstream stream) {
  return copy(src, bytes, stream, [=](char* data) { memcpy(dst, data, bytes); });
}
