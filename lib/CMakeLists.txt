# The upstream headers that most files need, compiled once.
add_library(DTensorPCH OBJECT PCH.cpp)
target_precompile_headers(DTensorPCH PRIVATE
  <llvm/ADT/TypeSwitch.h>
  <mlir/Dialect/Affine/IR/AffineOps.h>
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Bufferization/IR/Bufferization.h>
  <mlir/Dialect/Complex/IR/Complex.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Linalg/Transforms/Transforms.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/IR/IRMapping.h>
  <mlir/IR/Matchers.h>
  <mlir/IR/PatternMatch.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>
  <mlir/Transforms/DialectConversion.h>
  <mlir/Transforms/GreedyPatternRewriteDriver.h>)

# A folder may use only those above it.
add_subdirectory(Support)
add_subdirectory(Planner)
add_subdirectory(Dialect)
add_subdirectory(Utils)
add_subdirectory(Expanders)
add_subdirectory(Analysis)
add_subdirectory(Transforms)
add_subdirectory(Conversion)
add_subdirectory(Codegen)
add_subdirectory(Pipelines)
add_subdirectory(Runtime)
add_subdirectory(Runner)
add_subdirectory(Driver)
add_subdirectory(CAPI)

# Other projects link these, as DTensor::<name>.
set(libraries Analysis CAPI Codegen Conversion Dialect Driver Expanders
  LMHLODialect NCCLDialect Pipelines Planner Runner Runtime Support Transforms
  Utils)
foreach(name IN LISTS libraries)
  add_library(DTensor::${name} ALIAS DTensor${name})
endforeach()
set(DTENSOR_LIBRARIES ${libraries} PARENT_SCOPE)
