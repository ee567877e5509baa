// Where the tensors of a program lie, for the executor and the writers of source alike.
#pragma once

#include "gradfuse/Program/Aliases.h"
#include "gradfuse/Program/Program.h"

namespace gradfuse {

struct Place {
  const TensorEntry *tensor = nullptr;
  /// The tensor at the end of the views and ref pairs that lead from this one.
  const TensorEntry *owner = nullptr;
  /// Buffer 0 is the arena.
  std::size_t buffer = 0;
  std::int64_t offset = 0;
};

/// The places of one entry's tensors.
struct EntryPlaces {
  const Place &operator[](const std::string &name) const {
    return places[aliases.positionOf(name)];
  }

  Aliases aliases;
  /// In the order of the tensors.
  std::vector<Place> places{};
};

/// Tensors of one name and role share a buffer across the entries, as all temps share the arena.
class BufferMap {
public:
  /// Refuses tensors that do not fit the buffer that they are put in. `entries` must outlive this.
  explicit BufferMap(llvm::ArrayRef<EntryPoint> entries);
  explicit BufferMap(const Program &program) : BufferMap(program.entries) {}

  const EntryPlaces &ofEntry(std::size_t index) const { return entries_[index]; }
  /// For each buffer from 1 on, the largest tensor that it holds.
  llvm::ArrayRef<const TensorEntry *> owners() const { return owners_; }
  /// Where the last temp ends.
  std::int64_t arenaEnd() const { return arenaEnd_; }

private:
  Place allocate(const TensorEntry &entry);
  std::size_t bufferFor(const TensorEntry &entry);

  std::vector<EntryPlaces> entries_;
  std::vector<const TensorEntry *> owners_;
  std::map<std::pair<TensorRole, std::string_view>, std::size_t> shared_;
  std::int64_t arenaEnd_ = 0;
};

} // namespace gradfuse
