#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/iterator.h>

#include <memory>
#include <utility>

namespace gradfuse {

/// An array that only grows, and whose elements never move. Unlike std::deque's, its chunks are
/// large and an empty one allocates nothing.
template <class T> class StableVector {
public:
  class Iterator
      : public llvm::iterator_facade_base<Iterator, std::random_access_iterator_tag, const T> {
  public:
    Iterator() = default;
    Iterator(const StableVector &owner, std::ptrdiff_t index) : owner_(&owner), index_(index) {}

    const T &operator*() const { return (*owner_)[index_]; }
    bool operator==(const Iterator &other) const { return index_ == other.index_; }
    bool operator<(const Iterator &other) const { return index_ < other.index_; }
    Iterator &operator+=(std::ptrdiff_t count) { return index_ += count, *this; }
    Iterator &operator-=(std::ptrdiff_t count) { return index_ -= count, *this; }
    using Iterator::iterator_facade_base::operator-;
    std::ptrdiff_t operator-(const Iterator &other) const { return index_ - other.index_; }

  private:
    const StableVector *owner_ = nullptr;
    std::ptrdiff_t index_ = 0;
  };

  StableVector() = default;
  StableVector(const StableVector &other) : StableVector() {
    for (const T &element : other)
      append(element);
  }
  StableVector(StableVector &&other) noexcept { swap(other); }
  StableVector &operator=(StableVector other) noexcept {
    swap(other);
    return *this;
  }
  ~StableVector() {
    for (std::size_t index = 0; index < size_; ++index)
      std::destroy_at(&(*this)[index]);
    for (T *chunk : chunks_)
      std::allocator<T>().deallocate(chunk, chunkSize);
  }

  template <class... Args> T &append(Args &&...args) {
    if (size_ == chunks_.size() * chunkSize)
      chunks_.push_back(std::allocator<T>().allocate(chunkSize));
    T *element = new (chunks_.back() + size_ % chunkSize) T{std::forward<Args>(args)...};
    ++size_;
    return *element;
  }

  T &operator[](std::size_t index) { return chunks_[index / chunkSize][index % chunkSize]; }
  const T &operator[](std::size_t index) const {
    return chunks_[index / chunkSize][index % chunkSize];
  }
  const T &back() const { return (*this)[size_ - 1]; }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  Iterator begin() const { return {*this, 0}; }
  Iterator end() const { return {*this, static_cast<std::ptrdiff_t>(size_)}; }
  auto rbegin() const { return std::reverse_iterator(end()); }
  auto rend() const { return std::reverse_iterator(begin()); }

private:
  static constexpr std::size_t chunkSize = 32;

  void swap(StableVector &other) noexcept {
    chunks_.swap(other.chunks_);
    std::swap(size_, other.size_);
  }

  llvm::SmallVector<T *, 1> chunks_;
  std::size_t size_ = 0;
};

} // namespace gradfuse
