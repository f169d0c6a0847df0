//===- CollectiveOpInterface.td - What collectives share ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_DTENSOR_COLLECTIVEOPINTERFACE_TD
#define DTENSOR_DIALECT_DTENSOR_COLLECTIVEOPINTERFACE_TD

include "mlir/IR/OpBase.td"

def DTensor_CollectiveOpInterface : OpInterface<"CollectiveOpInterface"> {
  let cppNamespace = "::mlir::dtensor";
  let description = [{
    An op of a per-device program that exchanges data within groups of devices.
    Every device of the mesh must reach it equally often.
  }];
  let methods = [
    InterfaceMethod<"The mesh that the op runs on.",
      "::mlir::dtensor::MeshAttr", "getMesh">,
    InterfaceMethod<"The groups of devices that exchange data.",
      "::mlir::dtensor::DeviceGroups", "getDeviceGroups">,
    InterfaceMethod<[{
        The bytes that one device sends in one execution, under the ring model.
        A dynamic dim counts as 1.
      }], "double", "getBytesSent">
  ];
}

#endif // DTENSOR_DIALECT_DTENSOR_COLLECTIVEOPINTERFACE_TD
