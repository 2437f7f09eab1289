#pragma once

// What the kernel of any 64-bit board has, and glibc 2.17 does not declare.
#include <fcntl.h>
#include <linux/memfd.h>

#ifndef O_TMPFILE
#define O_TMPFILE (020000000 | O_DIRECTORY)
#endif

extern "C" int memfd_create(const char* name, unsigned flags) noexcept;
