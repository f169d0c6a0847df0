//===- GpuKernels.cpp - The kernels of an LLVM module ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "GpuKernels.h"
#include "LibDevice.h"
#include "NativeCode.h"
#include "dtensor/Codegen/Passes.h"

#include "llvm/Config/Targets.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace mlir::dtensor;
using namespace llvm;

Value *mlir::dtensor::createCall(IRBuilder<> &builder, StringRef name,
                                 ArrayRef<llvm::Value *> arguments,
                                 llvm::Type *result) {
  auto types = map_to_vector(
      arguments, [](llvm::Value *value) { return value->getType(); });
  auto *type = llvm::FunctionType::get(result ? result : builder.getVoidTy(),
                                       types, /*isVarArg=*/false);
  return builder.CreateCall(
      builder.GetInsertBlock()->getModule()->getOrInsertFunction(name, type),
      arguments);
}

static SmallVector<Function *> getKernels(Module &module) {
  return filter_to_vector(make_pointer_range(module), [](Function *function) {
    return function->getName().starts_with(kGpuKernelPrefix);
  });
}

/// Adds a function that returns nothing, and moves `builder` into it.
static Function *createFunction(IRBuilder<> &builder, Module &module,
                                const Twine &name,
                                ArrayRef<Type *> parameters) {
  auto *function = Function::Create(
      FunctionType::get(builder.getVoidTy(), parameters, /*isVarArg=*/false),
      GlobalValue::InternalLinkage, name, module);
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", function));
  builder.SetInsertPoint(builder.CreateRetVoid());
  return function;
}

void mlir::dtensor::launchKernels(Module &host) {
  IRBuilder<> b(host.getContext());
  for (auto [index, kernel] : enumerate(getKernels(host))) {
    Function *launch =
        createFunction(b, host, "launch", kernel->getFunctionType()->params());
    launch->addFnAttr(llvm::Attribute::NoInline);
    llvm::Value *pointers =
        b.CreateAlloca(b.getPtrTy(), b.getInt64(launch->arg_size()));
    for (auto [place, argument] : enumerate(drop_begin(launch->args()))) {
      llvm::Value *slot = b.CreateAlloca(argument.getType());
      b.CreateStore(&argument, slot);
      b.CreateStore(slot, b.CreateConstGEP1_64(b.getPtrTy(), pointers, place));
    }
    createCall(b, "dtensorLaunch",
               {b.getInt64(index), launch->getArg(0), pointers});
    kernel->replaceAllUsesWith(launch);
  }
}

static Constant *createGlobal(Module &module, Constant *value) {
  return new GlobalVariable(module, value->getType(), /*isConstant=*/true,
                            GlobalValue::InternalLinkage, value, "kernels");
}

Constant *mlir::dtensor::emulateKernels(Module &host) {
  IRBuilder<> b(host.getContext());
  SmallVector<Constant *> threads;
  for (Function *kernel : getKernels(host)) {
    Function *thread =
        createFunction(b, host, "thread", {b.getPtrTy(), b.getInt64Ty()});
    SmallVector<llvm::Value *> arguments{thread->getArg(1)};
    for (auto [place, parameter] : enumerate(drop_begin(kernel->args()))) {
      llvm::Value *pointer =
          b.CreateConstGEP1_64(b.getPtrTy(), thread->getArg(0), place);
      arguments.push_back(b.CreateLoad(parameter.getType(),
                                       b.CreateLoad(b.getPtrTy(), pointer)));
    }
    b.CreateCall(kernel, arguments);
    threads.push_back(thread);
  }
  Constant *table =
      createGlobal(host, ConstantStruct::getAnon(host.getContext(), threads));
  return createGlobal(host,
                      ConstantStruct::getAnon(
                          {b.getInt64(0), table, b.getInt64(threads.size())}));
}

/// Adds the entry point that finds its thread's number and runs `kernel`.
static void addEntryPoint(Function &kernel, size_t index) {
  IRBuilder<> b(kernel.getContext());
  Function *entry =
      createFunction(b, *kernel.getParent(), "kernel_" + Twine(index),
                     kernel.getFunctionType()->params().drop_front());
  entry->setLinkage(GlobalValue::ExternalLinkage);
  entry->setCallingConv(CallingConv::PTX_Kernel);
  auto read = [&](Intrinsic::ID id) {
    return b.CreateZExt(b.CreateIntrinsic(id, {}), b.getInt64Ty());
  };
  Value *block = read(Intrinsic::nvvm_read_ptx_sreg_ctaid_x);
  Value *first =
      b.CreateNUWMul(block, read(Intrinsic::nvvm_read_ptx_sreg_ntid_x));
  SmallVector<Value *> arguments{
      b.CreateNUWAdd(first, read(Intrinsic::nvvm_read_ptx_sreg_tid_x))};
  for (Argument &argument : entry->args()) {
    if (kernel.hasParamAttribute(arguments.size(), Attribute::NoAlias))
      argument.addAttr(Attribute::NoAlias);
    arguments.push_back(&argument);
  }
  b.CreateCall(&kernel, arguments);
}

static Expected<std::unique_ptr<TargetMachine>>
createGpuMachine(const std::string &arch) {
#if LLVM_HAS_NVPTX_TARGET
  [[maybe_unused]] static const bool hasTarget = [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    return true;
  }();
#endif
  Triple triple("nvptx64-nvidia-cuda");
  std::string complaint;
  const Target *target = TargetRegistry::lookupTarget(triple, complaint);
  if (!target)
    return createStringError("this LLVM cannot emit PTX: " + complaint);
  unsigned version = 0;
  std::unique_ptr<MCSubtargetInfo> info(
      target->createMCSubtargetInfo(triple, "", ""));
  StringRef digits = StringRef(arch).drop_until(isDigit).take_while(isDigit);
  if (!info->isCPUStringValid(arch) || digits.getAsInteger(10, version) ||
      version < 75)
    return createStringError("'" + arch +
                             "' is not a GPU architecture from sm_75 on");
  // CUDA 12.8 reads PTX up to 8.7. For a GPU that it does not know, LLVM picks
  // the oldest version that does.
  static constexpr StringLiteral inPtx87[] = {
      "sm_75",  "sm_80",  "sm_86",   "sm_87",  "sm_89",  "sm_90",
      "sm_90a", "sm_100", "sm_100a", "sm_120", "sm_120a"};
  StringRef features = is_contained(inPtx87, arch) ? "+ptx87" : "";
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      triple, arch, features, TargetOptions(), std::nullopt));
}

Expected<std::string> mlir::dtensor::compileKernels(const Module &host,
                                                    const std::string &arch) {
  auto machine = createGpuMachine(arch);
  if (!machine)
    return machine.takeError();
  std::unique_ptr<Module> module = CloneModule(host);
  module->setDataLayout((*machine)->createDataLayout());
  module->setTargetTriple((*machine)->getTargetTriple());
  for (auto [index, kernel] : enumerate(getKernels(*module)))
    addEntryPoint(*kernel, index);
  llvm::ModuleAnalysisManager analyses;
  GlobalDCEPass().run(*module, analyses);

  if (llvm::Error error = linkLibDevice(*module))
    return error;
  optimize(*module, **machine);
  return emitFile(*module, **machine);
}
