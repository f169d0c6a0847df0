//===- MpiCalls.h - NCCL's calls on MPI -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_RUNTIME_MPI_MPICALLS_H
#define DTENSOR_LIB_RUNTIME_MPI_MPICALLS_H

#include "dtensor/Runtime/Transport.h"

#include <mpi.h>

namespace dtensor_runtime {

/// Throws unless `code` is `MPI_SUCCESS`.
void checkMpi(int code);

/// Performs `call` among the members of `comm`. It sends what a ring would, and
/// gives the same bits as the threads transport. `scratch` grows as needed.
void runMpiCollective(const Call &call, MPI_Comm comm,
                      std::vector<std::byte> &scratch);

void runMpiBroadcast(std::byte *data, size_t size, int root, MPI_Comm comm);

/// Starts a send or a receive, and adds what has to be awaited to `requests`.
void startMpiTransfer(const Call &call, int peer, int tag, MPI_Comm comm,
                      std::vector<MPI_Request> &requests);

/// Waits for the requests of `call`. Throws if less arrived than it awaits.
void finishMpiTransfer(const Call &call, std::vector<MPI_Request> &requests);

} // namespace dtensor_runtime

#endif // DTENSOR_LIB_RUNTIME_MPI_MPICALLS_H
