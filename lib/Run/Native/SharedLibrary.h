#pragma once

#include <string>

namespace gradfuse {

/// It stays loaded, because the threads of OpenMP, CUDA and MPI outlive a model.
class SharedLibrary {
public:
  explicit SharedLibrary(const std::string &path);
  /// Null if there is no such function.
  template <class Function> Function *find(const char *name) const {
    return reinterpret_cast<Function *>(symbol(name));
  }

private:
  void *symbol(const char *name) const;
  void *handle_;
};

} // namespace gradfuse
