//===- TensorFlowSpelling.h - TensorFlow's strings ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_DTENSOR_TENSORFLOWSPELLING_H
#define DTENSOR_DIALECT_DTENSOR_TENSORFLOWSPELLING_H

#include "dtensor/Dialect/DTensor/DTensorAttrs.h"

namespace mlir::dtensor::tensorflow {

/// Whether `text` is meant as TensorFlow's spelling of a mesh, well formed or
/// not, rather than as the name of a mesh.
bool looksLikeMesh(StringRef text);

/// Read strings like `|x=2,y=2|*GPU` and `sharding_specs:x, mesh:|x=2|*GPU`.
/// Return null after an error.
MeshAttr parseMesh(function_ref<InFlightDiagnostic()> emitError,
                   MLIRContext *context, StringRef text);
LayoutAttr parseLayout(function_ref<InFlightDiagnostic()> emitError,
                       MLIRContext *context, StringRef text);

/// The string that TensorFlow prints, unless it has none that means the same.
std::optional<std::string> spell(MeshAttr mesh);
std::optional<std::string> spell(LayoutAttr layout);

} // namespace mlir::dtensor::tensorflow

#endif // DTENSOR_DIALECT_DTENSOR_TENSORFLOWSPELLING_H
