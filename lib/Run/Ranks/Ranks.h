// The processes that a launcher such as mpirun has started for one run. gradfuse links no MPI, so
// it reaches them through a few lines of C, which it builds with mpicc.
#pragma once

#include "gradfuse/Support/Diagnostics.h"
#include "gradfuse/Tensor/Tensor.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <cstring>

namespace gradfuse {

/// Until join(), this process is the only rank. All ranks must make the same calls of the functions
/// that communicate, in the same order.
class Ranks {
public:
  /// How many processes the launcher says there are.
  static std::int64_t launched();
  /// Whether the launcher has started this very process, and not a script that may run several.
  /// Only one process of a rank can ever join.
  static bool isLaunchersChild();
  /// Whether there is an mpicc that works.
  static bool canJoin();
  /// From here on, a process that exits before part() ends all ranks.
  void join(const Diagnostics &diagnostics);
  /// Says that all ranks have come to the same end, and may exit in their own time.
  void part();
  /// Makes each process the only rank again.
  void disband();

  std::int64_t rank() const { return facts_.rank; }
  std::int64_t count() const { return facts_.count; }
  std::int64_t rankOnMachine() const { return facts_.rankOnMachine; }
  /// Whether there are other ranks, which still count on this one.
  bool areTogether() const { return count() > 1 && !hasParted_; }

  enum class Scope : std::uint8_t { All, Machine };
  /// The bytes of each rank in turn. All must give equally many.
  std::string gather(std::string_view bytes, Scope scope = Scope::All) const;
  template <class T>
  std::vector<T> gatherAll(llvm::ArrayRef<T> own, Scope scope = Scope::All) const {
    const std::string bytes =
        gather({reinterpret_cast<const char *>(own.data()), own.size() * sizeof(T)}, scope);
    std::vector<T> values(bytes.size() / sizeof(T));
    std::memcpy(static_cast<void *>(values.data()), bytes.data(), bytes.size());
    return values;
  }
  /// These work in place. A sum is of float32 or float64.
  void sum(void *data, std::int64_t bytes, DType dtype) const;
  void sum(llvm::MutableArrayRef<double> values) const;
  void broadcast(void *data, std::int64_t bytes) const;

  /// Runs `work`, which must not communicate. If it fails on any rank, all part and throw. The
  /// error has a message only on rank 0.
  void together(llvm::function_ref<void()> work);

private:
  /// As the C code fills them in.
  struct Facts {
    int rank = 0, count = 1, rankOnMachine = 0, countOnMachine = 1;
  };
  struct Calls {
    void (*gather)(const void *own, int bytes, void *all, int isOnMachine);
    void (*sum)(void *data, int bytes, int isWide);
    void (*broadcast)(void *data, int bytes);
    void (*part)();
    void (*disband)();
  };

  Facts facts_;
  Calls calls_{};
  bool hasParted_ = false;
};

} // namespace gradfuse
