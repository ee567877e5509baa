// For LD_PRELOAD: counts the calls that change a file system, and makes one of them go wrong.
// FAULT_AT is its number. FAULT is "kill", "once" for one failure, or "full" for a disk that stays
// full. With NO_LINKS, the file system has none. With NO_SYNC, no data reaches the disk.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

enum Kind { Frees, Takes, Links };

static int fails(enum Kind kind) {
  static _Atomic long calls;
  const long past = ++calls - atol(getenv("FAULT_AT"));
  const char *fault = getenv("FAULT");
  if (past == 0 && strcmp(fault, "kill") == 0)
    raise(SIGKILL);
  if (kind == Links && getenv("NO_LINKS"))
    return errno = EPERM;
  if (kind != Frees && (past == 0 || (past > 0 && strcmp(fault, "full") == 0)))
    return errno = ENOSPC;
  return 0;
}

#define WRAP(result, name, parameters, arguments, failure)                                         \
  result name parameters {                                                                         \
    return failure ? -1 : ((result(*) parameters)dlsym(RTLD_NEXT, #name))arguments;                \
  }

WRAP(ssize_t, write, (int file, const void *data, size_t size), (file, data, size),
     file > 2 && fails(Takes))
WRAP(int, fsync, (int file), (file), getenv("NO_SYNC") && (errno = ENOSPC))
WRAP(int, mkdir, (const char *path, mode_t mode), (path, mode), fails(Takes))
WRAP(int, rename, (const char *from, const char *to), (from, to), fails(Takes))
WRAP(int, renameat2, (int a, const char *from, int b, const char *to, unsigned flags),
     (a, from, b, to, flags), fails(Takes))
WRAP(int, link, (const char *from, const char *to), (from, to), fails(Links))
WRAP(int, symlink, (const char *text, const char *path), (text, path), fails(Links))
WRAP(int, unlink, (const char *path), (path), fails(Frees))
WRAP(int, rmdir, (const char *path), (path), fails(Frees))
WRAP(int, remove, (const char *path), (path), fails(Frees))
