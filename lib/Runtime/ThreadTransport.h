//===- ThreadTransport.h - Ranks that share memory ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_RUNTIME_THREADTRANSPORT_H
#define DTENSOR_LIB_RUNTIME_THREADTRANSPORT_H

#include "dtensor/Runtime/Transport.h"

#include <memory>

namespace dtensor_runtime {

/// A transport among threads of this process, which read and write each other's
/// buffers directly.
std::unique_ptr<Transport> createThreadTransport(size_t numRanks);

} // namespace dtensor_runtime

#endif // DTENSOR_LIB_RUNTIME_THREADTRANSPORT_H
