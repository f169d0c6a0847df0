//===- Footprint.cpp - Memory that only compiling needs -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Driver/Footprint.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#ifdef __GLIBC__
#include <link.h>
#include <malloc.h>
#include <sys/mman.h>

/// Read-only segments are never relocated, so they equal their file.
static int releaseCode(dl_phdr_info *library, size_t, void *) {
  llvm::StringRef name = llvm::sys::path::filename(library->dlpi_name);
  if (!name.starts_with("libLLVM") && !name.starts_with("libMLIR"))
    return 0;
  uint64_t page = llvm::sys::Process::getPageSizeEstimate();
  for (const auto &segment :
       llvm::ArrayRef(library->dlpi_phdr, library->dlpi_phnum)) {
    uint64_t start = library->dlpi_addr + segment.p_vaddr;
    uint64_t begin = llvm::alignTo(start, page),
             end = llvm::alignDown(start + segment.p_filesz, page);
    if (segment.p_type == PT_LOAD && !(segment.p_flags & PF_W) && begin < end)
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives numbers.
      madvise(reinterpret_cast<void *>(begin), end - begin, MADV_DONTNEED);
  }
  return 0;
}
#endif

void mlir::dtensor::shrinkFootprint() {
#ifdef __GLIBC__
  malloc_trim(0);
  dl_iterate_phdr(releaseCode, nullptr);
#endif
}
