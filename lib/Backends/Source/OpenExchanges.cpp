#include "OpenExchanges.h"

namespace gradfuse::codegen {

void OpenExchanges::start(Instruction exchange) {
  const Argument &memory = exchange.arguments.front();
  starts_[{memory.place.buffer, memory.end()}] = instructions_.size();
  instructions_.push_back(std::move(exchange));
}

OpenExchanges::Starts::iterator OpenExchanges::close(Starts::iterator open) {
  Instruction waiting = instructions_[open->second];
  waiting.action = Instruction::Action::Await;
  waiting.operand = open->second;
  instructions_.push_back(std::move(waiting));
  return starts_.erase(open);
}

void OpenExchanges::await(const Argument &argument) {
  const Place &place = argument.place;
  auto open = starts_.upper_bound({place.buffer, place.offset});
  while (open != starts_.end() && open->first.first == place.buffer &&
         instructions_[open->second].arguments.front().place.offset < argument.end())
    open = close(open);
}

void OpenExchanges::awaitAll() {
  while (!starts_.empty())
    close(starts_.begin());
}

} // namespace gradfuse::codegen
