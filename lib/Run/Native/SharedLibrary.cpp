#include "Native/SharedLibrary.h"

#include "gradfuse/Support/Error.h"

#include <dlfcn.h>

namespace gradfuse {

SharedLibrary::SharedLibrary(const std::string &path)
    : handle_(::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (!handle_)
    failSystem(
        "cannot load the code that it has built: {}; if a library is missing, add its folder "
        "to LD_LIBRARY_PATH",
        ::dlerror());
}

void *SharedLibrary::symbol(const char *name) const { return ::dlsym(handle_, name); }

} // namespace gradfuse
