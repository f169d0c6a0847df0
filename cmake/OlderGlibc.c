//===- OlderGlibc.c - Lets the wheel load on glibc 2.35 -------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

/// LLVM names temporary files with this, which glibc has only from 2.36.
uint32_t arc4random(void) {
  uint32_t value;
  if (getentropy(&value, sizeof value) != 0)
    abort();
  return value;
}
