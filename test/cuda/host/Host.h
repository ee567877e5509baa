// What the stand-ins for CUDA's runtime, cuBLAS and cuDNN share.
#pragma once

#include "Threads.h"

#include <library_types.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

namespace host {

/// The numbers below `count`, in an order that follows from HOST_CUDA_SEED.
std::vector<unsigned> shuffled(std::size_t count);
std::mt19937 &generator();

/// Whether the bytes lie in one allocation on the device.
bool isOnDevice(const void *start, std::size_t bytes);
bool isPinned(const void *start);
/// The device's memory can be touched only while such an object lives.
struct DeviceAccess {
  DeviceAccess();
  DeviceAccess(const DeviceAccess &) = delete;
  DeviceAccess &operator=(const DeviceAccess &) = delete;
  ~DeviceAccess();
};
/// Has AddressSanitizer refuse or allow the bytes, if the program has it.
void setPoisoned(void *start, std::size_t bytes, bool isPoisoned);

/// The work runs only when something waits for it, so that a missing wait shows.
void enqueue(cudaStream_t stream, std::function<void()> work);
/// The same in two nodes, between which nothing else may use the workspace.
void enqueueWithWorkspace(cudaStream_t stream, void *workspace, std::size_t bytes,
                          std::function<void()> work);
void finishAllWork();

/// Prints why a call is refused, and returns the status.
template <class Status> Status refuse(Status status, const char *why) {
  std::fprintf(stderr, "host-nvcc: %s\n", why);
  return status;
}

/// An element of CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F or CUDA_R_64F.
std::size_t bytesOf(cudaDataType type);
double readElement(cudaDataType type, const void *array, std::int64_t index);
void writeElement(cudaDataType type, void *array, std::int64_t index, double value);

} // namespace host
