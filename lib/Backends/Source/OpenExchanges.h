#pragma once

#include "gradfuse/Backends/Source/Tables.h"

#include <map>

namespace gradfuse::codegen {

/// The exchanges that an entry has started and not yet awaited. An exchange runs beside the
/// instructions after it, until one of them uses its memory.
class OpenExchanges {
public:
  explicit OpenExchanges(std::vector<Instruction> &instructions) : instructions_(instructions) {}

  /// Adds an instruction that starts an exchange. Its memory must have been awaited.
  void start(Instruction exchange);
  /// Adds an Await for each exchange that holds some of the argument's memory.
  void await(const Argument &argument);
  void awaitAll();

private:
  using Address = std::pair<std::size_t, std::int64_t>;
  using Starts = std::map<Address, std::size_t>;
  Starts::iterator close(Starts::iterator open);

  std::vector<Instruction> &instructions_;
  /// The instruction that started each exchange, by where its memory ends.
  Starts starts_;
};

} // namespace gradfuse::codegen
