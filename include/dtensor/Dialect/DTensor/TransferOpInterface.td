//===- TransferOpInterface.td - One end of a transfer ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_DTENSOR_TRANSFEROPINTERFACE_TD
#define DTENSOR_DIALECT_DTENSOR_TRANSFEROPINTERFACE_TD

include "mlir/IR/OpBase.td"

def DTensor_TransferOpInterface : OpInterface<"TransferOpInterface"> {
  let cppNamespace = "::mlir::dtensor";
  let description = [{
    One end of a transfer between two meshes. The sending end has the value as
    its operand, and the receiving end as its result. Each waits for the other.
  }];
  let methods = [
    InterfaceMethod<"The name that the two ends, and no other op, share.",
      "::mlir::StringAttr", "getKeyAttr">
  ];
  let extraClassDeclaration = [{
    bool isSend() { return getOperation()->getNumResults() == 0; }
    /// The value that is sent or received.
    ::mlir::Value getPayload() {
      return isSend() ? getOperation()->getOperand(0)
                      : getOperation()->getResult(0);
    }
  }];
}

#endif // DTENSOR_DIALECT_DTENSOR_TRANSFEROPINTERFACE_TD
