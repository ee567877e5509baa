// The device and its memory. That starts as NaNs, and the host's own code cannot touch it.
//
// HOST_CUDA_BYTES limits the memory, and an empty CUDA_VISIBLE_DEVICES hides the device.
#include "Host.h"

#include <cstdlib>
#include <cstring>
#include <map>
#include <sys/mman.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] void __asan_poison_memory_region(const volatile void *, std::size_t);
extern "C" [[gnu::weak]] void __asan_unpoison_memory_region(const volatile void *, std::size_t);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace host {
namespace {

/// On each side of an allocation. An allocation is then aligned to 256 bytes and no more.
constexpr std::size_t marginBytes = 4096 + 256;

/// Sizes by their start.
using Allocations = std::map<const char *, std::size_t>;
Allocations onDevice, pinned;

bool holds(const Allocations &allocations, const void *start, std::size_t bytes) {
  const auto after = allocations.upper_bound(static_cast<const char *>(start));
  return after != allocations.begin() && static_cast<const char *>(start) + bytes <=
                                             std::prev(after)->first + std::prev(after)->second;
}

void protectAll(int rights) {
  for (const auto &[start, bytes] : onDevice)
    ::mprotect(const_cast<char *>(start) - marginBytes, bytes + 2 * marginBytes, rights);
}

cudaError_t checkDevice(int device) {
  const char *visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible != nullptr && *visible == 0 ? cudaErrorNoDevice
         : device != 0                       ? cudaErrorInvalidDevice
                                             : cudaSuccess;
}

} // namespace

bool isOnDevice(const void *start, std::size_t bytes) { return holds(onDevice, start, bytes); }
bool isPinned(const void *start) { return holds(pinned, start, 1); }
DeviceAccess::DeviceAccess() { protectAll(PROT_READ | PROT_WRITE); }
DeviceAccess::~DeviceAccess() { protectAll(PROT_NONE); }

void setPoisoned(void *start, std::size_t bytes, bool isPoisoned) {
  if (__asan_poison_memory_region != nullptr)
    (isPoisoned ? __asan_poison_memory_region : __asan_unpoison_memory_region)(start, bytes);
}

} // namespace host

using host::marginBytes;

const char *cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorNoDevice           ? "no CUDA-capable device is detected"
         : error == cudaErrorMemoryAllocation ? "out of memory"
                                              : "invalid argument";
}

cudaError_t cudaSetDevice(int device) { return host::checkDevice(device); }

cudaError_t cudaGetDeviceCount(int *count) {
  *count = 1;
  return host::checkDevice(0);
}

cudaError_t cudaGetDevice(int *device) {
  *device = 0;
  return host::checkDevice(0);
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attr, int device) {
  *value = attr == cudaDevAttrComputeCapabilityMajor ? 8 : 0;
  return host::checkDevice(device);
}

cudaError_t cudaMalloc(void **devPtr, std::size_t size) {
  const char *limit = std::getenv("HOST_CUDA_BYTES");
  if (size > (limit != nullptr ? std::strtoull(limit, nullptr, 10) : std::size_t{16} << 30))
    return cudaErrorMemoryAllocation;
  const std::size_t whole = size + 2 * marginBytes;
  auto *mapped = static_cast<char *>(
      ::mmap(nullptr, whole, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (mapped == MAP_FAILED)
    return cudaErrorMemoryAllocation;
  std::memset(mapped, 0xff, whole);
  host::setPoisoned(mapped, marginBytes, true);
  host::setPoisoned(mapped + marginBytes + size, marginBytes, true);
  ::mprotect(mapped, whole, PROT_NONE);
  host::onDevice[mapped + marginBytes] = size;
  *devPtr = mapped + marginBytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void *devPtr) {
  const auto found = host::onDevice.find(static_cast<char *>(devPtr));
  if (found == host::onDevice.end())
    return devPtr == nullptr ? cudaSuccess
                             : host::refuse(cudaErrorInvalidValue, "no such allocation");
  host::finishAllWork();
  char *mapped = static_cast<char *>(devPtr) - marginBytes;
  host::setPoisoned(mapped, found->second + 2 * marginBytes, false);
  ::munmap(mapped, found->second + 2 * marginBytes);
  host::onDevice.erase(found);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void **ptr, std::size_t size) {
  *ptr = std::malloc(size);
  if (*ptr == nullptr)
    return cudaErrorMemoryAllocation;
  std::memset(*ptr, 0xff, size);
  host::pinned[static_cast<char *>(*ptr)] = size;
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void *ptr) {
  host::finishAllWork();
  if (ptr != nullptr && host::pinned.erase(static_cast<char *>(ptr)) == 0)
    return host::refuse(cudaErrorInvalidValue, "no such pinned allocation");
  std::free(ptr);
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *ptr) {
  *attributes = {};
  attributes->type = host::isOnDevice(ptr, 1) ? cudaMemoryTypeDevice
                     : host::isPinned(ptr)    ? cudaMemoryTypeHost
                                              : cudaMemoryTypeUnregistered;
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, std::size_t count, cudaStream_t stream) {
  if (!host::isOnDevice(devPtr, count))
    return host::refuse(cudaErrorInvalidValue, "cudaMemsetAsync leaves the device's memory");
  host::enqueue(stream, [=] { std::memset(devPtr, value, count); });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, std::size_t count, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const bool toDevice = host::isOnDevice(dst, 1), fromDevice = host::isOnDevice(src, 1);
  const auto *from = static_cast<const char *>(src);
  if (kind != cudaMemcpyDefault && kind != (fromDevice ? 2 : 0) + (toDevice ? 1 : 0))
    return host::refuse(cudaErrorInvalidValue, "a copy goes in another direction than it says");
  if ((toDevice && !host::isOnDevice(dst, count)) ||
      (fromDevice && !host::isOnDevice(src, count)) ||
      (from < static_cast<char *>(dst) + count && dst < from + count))
    return host::refuse(cudaErrorInvalidValue, "a copy leaves its allocation, or overlaps itself");
  // Memory that is not pinned is read at once.
  if (!fromDevice && !host::isPinned(src))
    host::enqueue(stream, [dst, bytes = std::vector(from, from + count)] {
      std::memcpy(dst, bytes.data(), bytes.size());
    });
  else
    host::enqueue(stream, [=] { std::memcpy(dst, src, count); });
  return cudaSuccess;
}
