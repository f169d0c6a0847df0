//===- Jit.cpp - Machine code for the host --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "Jit.h"

#include "dtensor/Runtime/ABI.h"

#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/ExecutionUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlir;
using namespace mlir::dtensor;
namespace orc = llvm::orc;

void dtensor::registerTranslations(DialectRegistry &registry) {
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

static void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  // Loops have constant bounds. Unrolling them would cost far more compile time
  // than it saves, and would take them from the vectorizer.
  llvm::PipelineTuningOptions tuning;
  tuning.LoopUnrolling = false;
  tuning.SLPVectorization = false;

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2)
      .run(module, modules);
}

static llvm::Error linkRuntime(orc::LLJIT &jit) {
  orc::SymbolMap symbols;
  auto add = [&](StringRef name, auto *function) {
    symbols[jit.mangleAndIntern(name)] = {orc::ExecutorAddr::fromPtr(function),
                                          llvm::JITSymbolFlags::Exported};
  };
  add("dtensorRank", dtensorRank);
  add("dtensorCommSplit", dtensorCommSplit);
  add("dtensorAllReduce", dtensorAllReduce);
  add("dtensorReduceScatter", dtensorReduceScatter);
  add("dtensorAllGather", dtensorAllGather);
  add("dtensorAllToAll", dtensorAllToAll);
  add("dtensorBroadcast", dtensorBroadcast);
  add("dtensorSend", dtensorSend);
  add("dtensorRecv", dtensorRecv);
  add("dtensorGroupStart", dtensorGroupStart);
  add("dtensorGroupEnd", dtensorGroupEnd);
  add("dtensorSgemm", dtensorSgemm);
  add("dtensorDgemm", dtensorDgemm);
  // libgcc has these only from version 13.
  add("__truncsfbf2", dtensorTruncateFloatToBFloat16);
  add("__truncdfbf2", dtensorTruncateDoubleToBFloat16);
  // The compiler's own helpers are loaded, but need not be visible globally.
  auto helpers = orc::DynamicLibrarySearchGenerator::Load(
      "libgcc_s.so.1", jit.getDataLayout().getGlobalPrefix());
  if (helpers)
    jit.getMainJITDylib().addGenerator(std::move(*helpers));
  else
    llvm::consumeError(helpers.takeError());
  return jit.getMainJITDylib().define(orc::absoluteSymbols(std::move(symbols)));
}

llvm::Expected<JitCode> dtensor::jitCompile(ModuleOp module,
                                            ArrayRef<std::string> names) {
  [[maybe_unused]] static const bool hasTarget =
      !llvm::InitializeNativeTarget() &&
      !llvm::InitializeNativeTargetAsmPrinter();
  auto host = orc::JITTargetMachineBuilder::detectHost();
  if (!host)
    return host.takeError();
  auto machine = host->createTargetMachine();
  if (!machine)
    return machine.takeError();

  auto context = std::make_unique<llvm::LLVMContext>();
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(module, *context);
  if (!translated)
    return llvm::createStringError("cannot translate the program to LLVM IR");
  translated->setDataLayout((*machine)->createDataLayout());
  translated->setTargetTriple((*machine)->getTargetTriple());
  optimize(*translated, **machine);

  auto jit = orc::LLJITBuilder().setJITTargetMachineBuilder(*host).create();
  if (!jit)
    return jit.takeError();
  if (llvm::Error error = linkRuntime(**jit))
    return error;
  if (llvm::Error error =
          (*jit)->addIRModule({std::move(translated), std::move(context)}))
    return error;

  JitCode code;
  for (StringRef name : names) {
    auto address = (*jit)->lookup(name);
    if (!address)
      return address.takeError();
    code.functions.push_back(address->toPtr<void(std::byte **)>());
  }
  code.owner = std::move(*jit);
  return code;
}
