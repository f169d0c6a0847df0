//===- LibDevice.cpp - Mathematical functions on the GPU ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "LibDevice.h"
#include "Config.h"
#include "GpuKernels.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

static constexpr StringLiteral kPrefix = "__nv_";

/// The name in libm, for doubles, of what `instruction` computes; empty if PTX
/// can do it.
static StringRef getLibmName(Instruction &instruction) {
  if (instruction.getOpcode() == Instruction::FRem)
    return "fmod";
  auto *call = dyn_cast<IntrinsicInst>(&instruction);
  if (!call)
    return "";
  static constexpr StringLiteral names[] = {
      "acos",  "asin", "atan", "atan2", "cos", "cosh", "exp", "exp2", "log",
      "log10", "log2", "pow",  "powi",  "sin", "sinh", "tan", "tanh"};
  StringRef name =
      Intrinsic::getBaseName(call->getIntrinsicID()).split('.').second;
  return is_contained(names, name) ? name : "";
}

/// Floats narrower than `float` are computed in it.
static void replaceByCall(Instruction &instruction, StringRef name) {
  IRBuilder<> b(&instruction);
  bool isDouble = instruction.getType()->isDoubleTy();
  Type *type = isDouble ? b.getDoubleTy() : b.getFloatTy();
  auto *call = dyn_cast<CallInst>(&instruction);
  SmallVector<Value *> arguments;
  for (Value *operand : call ? call->args() : instruction.operands())
    arguments.push_back(operand->getType()->isIntegerTy()
                            ? b.CreateSExtOrTrunc(operand, b.getInt32Ty())
                            : b.CreateFPExt(operand, type));
  Value *result = mlir::dtensor::createCall(
      b, (kPrefix + name + (isDouble ? "" : "f")).str(), arguments, type);
  instruction.replaceAllUsesWith(
      b.CreateFPTrunc(result, instruction.getType()));
  instruction.eraseFromParent();
}

static SmallVector<Function *> getUndefined(Module &module) {
  return filter_to_vector(make_pointer_range(module), [](Function *function) {
    return function->isDeclaration() && !function->isIntrinsic() &&
           !function->use_empty();
  });
}

static Expected<std::unique_ptr<Module>> loadLibDevice(LLVMContext &context) {
  for (const std::string &root :
       {sys::Process::GetEnv("CUDA_HOME").value_or(""),
        std::string(mlir::dtensor::config::kCudaRoot),
        std::string("/usr/local/cuda")}) {
    SMDiagnostic ignored;
    if (auto library = parseIRFile(root + "/nvvm/libdevice/libdevice.10.bc",
                                   ignored, context))
      return library;
  }
  return createStringError(
      "this program needs CUDA's libdevice; install the CUDA toolkit, "
      "and set CUDA_HOME to its folder");
}

Error mlir::dtensor::linkLibDevice(Module &module) {
  for (Function *function : getUndefined(module))
    function->setName(kPrefix + function->getName().str());
  SmallVector<Instruction *> inexact;
  for (Function &function : module)
    for (Instruction &instruction : instructions(function))
      if (!getLibmName(instruction).empty())
        inexact.push_back(&instruction);
  for (Instruction *instruction : inexact)
    replaceByCall(*instruction, getLibmName(*instruction));
  if (getUndefined(module).empty())
    return Error::success();

  auto library = loadLibDevice(module.getContext());
  if (!library)
    return library.takeError();
  (*library)->setDataLayout(module.getDataLayout());
  (*library)->setTargetTriple(module.getTargetTriple());
  if (Linker::linkModules(module, std::move(*library), Linker::LinkOnlyNeeded))
    return createStringError("cannot link CUDA's libdevice");
  for (Function &function : module)
    if (!function.isDeclaration() &&
        function.getCallingConv() != CallingConv::PTX_Kernel)
      function.setLinkage(GlobalValue::InternalLinkage);
  // The back end answers libdevice's questions about the GPU.
  for (Function *function : getUndefined(module))
    if (StringRef name = function->getName(); name.consume_front(kPrefix))
      return createStringError("the GPU has no function '" + name + "'");
  return Error::success();
}
