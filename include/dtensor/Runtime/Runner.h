//===- Runner.h - The released path of the runner -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_RUNTIME_RUNNER_H
#define DTENSOR_RUNTIME_RUNNER_H

#include "dtensor/Runner/Runner.h" // IWYU pragma: export

#endif // DTENSOR_RUNTIME_RUNNER_H
