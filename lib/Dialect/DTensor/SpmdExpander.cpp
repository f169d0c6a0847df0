//===- SpmdExpander.cpp - How an op is partitioned ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Dialect/DTensor/SpmdExpander.h"

#include "dtensor/Dialect/DTensor/SpmdExpander.cpp.inc"
