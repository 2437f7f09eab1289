// What flatout and Debian's archives call, and glibc 2.17 lacks.

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>

extern "C" {

char __libc_single_threaded = 0;

int memfd_create(const char* name, unsigned flags) noexcept {
  return static_cast<int>(syscall(SYS_memfd_create, name, flags));
}

int fcntl64(int descriptor, int command, ...) {
  va_list arguments;
  va_start(arguments, command);
  void* const argument = va_arg(arguments, void*);
  va_end(arguments);
  return fcntl(descriptor, command, argument);
}
}
