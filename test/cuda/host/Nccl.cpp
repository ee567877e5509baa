// NCCL between the processes of one machine, through a file that they all map. Like any other work,
// a collective runs only when something waits for it.
#include "Host.h"

#if __has_include(<nccl.h>)
#include <nccl.h>

#include <array>
#include <atomic>
#include <cstring>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

namespace host {
namespace {

constexpr int mostRanks = 8;

/// What a rank has put up for the others: its call, and one piece of its data.
struct Notice {
  std::array<std::size_t, 3> call;
  alignas(double) std::array<char, 1 << 16> piece;
};

struct Board {
  std::atomic<long> arrivals;
  std::array<Notice, mostRanks> notices;
};

} // namespace
} // namespace host

// NOLINTNEXTLINE(readability-identifier-naming)
struct ncclComm {
  void *board;
  int rank, count;
  long meetings = 0;
};

namespace host {
namespace {

Board &boardOf(const ncclComm &comm) { return *static_cast<Board *>(comm.board); }

void meet(ncclComm &comm) {
  ++comm.meetings;
  for (++boardOf(comm).arrivals; boardOf(comm).arrivals < comm.meetings * comm.count;)
    ::sched_yield();
}

template <class T> void addUp(const ncclComm &comm, char *to, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += sizeof(T)) {
    T sum = 0;
    for (int rank = 0; rank < comm.count; ++rank)
      sum += *reinterpret_cast<const T *>(&boardOf(comm).notices[rank].piece[at]);
    std::memcpy(to + at, &sum, sizeof sum);
  }
}

/// A sum has no root.
constexpr int noRoot = -1;

ncclResult_t enqueueCollective(const void *from, void *to, std::size_t count, ncclDataType_t type,
                               int root, ncclComm *comm, cudaStream_t stream) {
  if (type != ncclFloat32 && type != ncclFloat64 && (type != ncclUint8 || root == noRoot))
    return refuse(ncclInvalidArgument, "the stand-in lacks this type");
  const std::size_t bytes = count * (type == ncclFloat64 ? 8 : type == ncclFloat32 ? 4 : 1);
  if (!isOnDevice(from, bytes) || !isOnDevice(to, bytes))
    return refuse(ncclInvalidArgument, "a collective needs the device's memory");
  enqueue(stream, [=] {
    auto &notices = boardOf(*comm).notices;
    Notice &own = notices[comm->rank];
    for (std::size_t done = 0; done < bytes; done += own.piece.size()) {
      const std::size_t size = std::min(own.piece.size(), bytes - done);
      char *result = static_cast<char *>(to) + done;
      own.call = {bytes, type, static_cast<std::size_t>(root)};
      std::memcpy(own.piece.data(), static_cast<const char *>(from) + done, size);
      meet(*comm);
      if (own.call != notices[0].call)
        fault("the ranks run different collectives");
      if (root != noRoot)
        std::memcpy(result, notices[root].piece.data(), size);
      else
        (type == ncclFloat64 ? addUp<double> : addUp<float>)(*comm, result, size);
      meet(*comm);
    }
  });
  return ncclSuccess;
}

} // namespace
} // namespace host

ncclResult_t ncclGetVersion(int *version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result) {
  return result == ncclInvalidArgument ? "invalid argument" : "unhandled system error";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId) {
  *uniqueId = {"/tmp/host-nccl-XXXXXX"};
  const int file = ::mkstemp(uniqueId->internal);
  const bool isMade = file >= 0 && ::ftruncate(file, sizeof(host::Board)) == 0;
  ::close(file);
  return isMade ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank) {
  if (rank < 0 || rank >= nranks || nranks > host::mostRanks)
    return ncclInvalidArgument;
  const int file = ::open(commId.internal, O_RDWR);
  void *board = ::mmap(nullptr, sizeof(host::Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  ::close(file);
  if (board == MAP_FAILED)
    return ncclSystemError;
  *comm = new ncclComm{board, rank, nranks};
  host::meet(**comm);
  ::unlink(commId.internal);
  return ncclSuccess;
}

// NOLINTNEXTLINE(misc-misplaced-const): as in nccl.h.
ncclResult_t ncclCommCount(const ncclComm_t comm, int *count) {
  *count = comm->count;
  return ncclSuccess;
}

// NOLINTNEXTLINE(misc-misplaced-const): as in nccl.h.
ncclResult_t ncclCommUserRank(const ncclComm_t comm, int *rank) {
  *rank = comm->rank;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, std::size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
  return op == ncclSum ? host::enqueueCollective(sendbuff, recvbuff, count, datatype, host::noRoot,
                                                 comm, stream)
                       : host::refuse(ncclInvalidArgument, "the stand-in only sums");
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, std::size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  return root >= 0 && root < comm->count
             ? host::enqueueCollective(sendbuff, recvbuff, count, datatype, root, comm, stream)
             : host::refuse(ncclInvalidArgument, "the root is no rank");
}
#endif
