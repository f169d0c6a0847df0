//===- PCH.cpp - Owner of the precompiled header --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

// CMake attaches a precompiled header to a target, and a target needs a source.
