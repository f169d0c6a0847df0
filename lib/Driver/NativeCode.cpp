//===- NativeCode.cpp - An image's code as LLVM IR ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "NativeCode.h"
#include "GpuKernels.h"
#include "dtensor/Codegen/Passes.h"
#include "dtensor/Utils/Buffers.h"

#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace mlir;
using namespace mlir::dtensor;
using dtensor_runtime::Target;
namespace orc = llvm::orc;

void dtensor::registerTranslations(DialectRegistry &registry) {
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

/// Kernels arrive as loop nests that are ready to vectorize, and for them these
/// passes give the speed of `-O2` in under half the time. Unrolling would take
/// loops from the vectorizer.
static constexpr StringLiteral kCpuPasses =
    "globaldce,function("
    "sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,"
    "loop-mssa(licm,loop-rotate,licm,simple-loop-unswitch),"
    "simplifycfg,reassociate,instcombine<no-verify-fixpoint>,"
    "loop-mssa(licm),loop(loop-idiom,loop-deletion),"
    "loop-vectorize,early-cse,simplifycfg,loop-mssa(licm))";

void dtensor::optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::PipelineTuningOptions tuning;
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
  llvm::ModulePassManager passes;
  if (machine.getTargetTriple().isNVPTX())
    passes = builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2);
  else
    llvm::cantFail(builder.parsePassPipeline(passes, kCpuPasses));
  passes.run(module, modules);
}

llvm::Expected<std::string> dtensor::emitFile(llvm::Module &module,
                                              llvm::TargetMachine &machine) {
  SmallString<0> bytes;
  llvm::raw_svector_ostream os(bytes);
  {
    llvm::legacy::PassManager passes;
    if (machine.addPassesToEmitFile(passes, os, nullptr,
                                    machine.getTargetTriple().isNVPTX()
                                        ? llvm::CodeGenFileType::AssemblyFile
                                        : llvm::CodeGenFileType::ObjectFile))
      return llvm::createStringError("LLVM cannot emit code for this target");
    passes.run(module);
  }
  return bytes.str().str();
}

static llvm::Expected<orc::JITTargetMachineBuilder>
describeHost(const std::string &cpu) {
  [[maybe_unused]] static const bool hasTarget =
      !llvm::InitializeNativeTarget() &&
      !llvm::InitializeNativeTargetAsmPrinter();
  auto host = orc::JITTargetMachineBuilder::detectHost();
  if (!host || cpu.empty())
    return host;
  auto machine = host->createTargetMachine();
  if (!machine)
    return machine.takeError();
  if (!(*machine)->getMCSubtargetInfo()->isCPUStringValid(cpu))
    return llvm::createStringError("LLVM knows no CPU '" + cpu + "'");
  host->setCPU(cpu).setFeatures("");
  return host;
}

/// Returns the address of what `Device::load` takes.
static llvm::Expected<llvm::Constant *>
extractKernels(NativeCode &code, const CodeOptions &options) {
  llvm::Module &module = *code.module;
  if (options.target == Target::Cpu)
    return llvm::ConstantPointerNull::get(
        llvm::PointerType::getUnqual(*code.context));
  if (options.target == Target::EmulatedCuda) {
    launchKernels(module);
    return emulateKernels(module);
  }
  if (llvm::Error error =
          compileKernels(module, options.gpuArch).moveInto(code.ptx))
    return error;
  launchKernels(module);
  return llvm::IRBuilder<>(*code.context)
      .CreateGlobalString(code.ptx, "ptx", 0, &module);
}

/// LLVM schedules a block in time quadratic in its accesses to memory, of which
/// each small copy makes several. Only a function that calls kernels, or
/// unpacks the arguments of one that does, has so many, and it gains nothing
/// from scheduling.
static void skipLongBlocks(llvm::Module &module) {
  constexpr ptrdiff_t kMostAccesses = 1024, kAccessesOfCopy = 8;
  auto isLong = [](llvm::BasicBlock &block) {
    return kAccessesOfCopy *
                   llvm::count_if(block, llvm::IsaPred<llvm::MemCpyInst>) +
               llvm::count_if(block, llvm::IsaPred<llvm::LoadInst>) >
           kMostAccesses;
  };
  for (llvm::Function &function : module) {
    if (llvm::any_of(function, isLong)) {
      function.addFnAttr(llvm::Attribute::NoInline);
      function.addFnAttr(llvm::Attribute::OptimizeNone);
    }
  }
}

/// LLVM's linker takes time quadratic in the number of functions that can be
/// unwound, and hardly any kernel throws.
static void dropUnwindTables(llvm::Module &module) {
  for (llvm::Function &function : module)
    if (!function.isDeclaration() &&
        llvm::none_of(llvm::instructions(function),
                      [](llvm::Instruction &each) { return each.mayThrow(); }))
      function.setDoesNotThrow();
}

llvm::Expected<NativeCode> NativeCode::create(ModuleOp source,
                                              ArrayRef<std::string> stages,
                                              const CodeOptions &options) {
  auto host = describeHost(options.cpu);
  if (!host)
    return host.takeError();
  auto machine = host->createTargetMachine();
  if (!machine)
    return machine.takeError();

  NativeCode code{*host, std::make_unique<llvm::LLVMContext>(), nullptr, ""};
  code.module = translateModuleToLLVMIR(source, *code.context);
  if (!code.module)
    return llvm::createStringError("cannot translate the program to LLVM IR");
  llvm::Module &module = *code.module;
  module.setDataLayout((*machine)->createDataLayout());
  module.setTargetTriple((*machine)->getTargetTriple());
  for (llvm::GlobalValue &value : module.global_values())
    if (!value.isDeclaration())
      value.setLinkage(llvm::GlobalValue::InternalLinkage);

  llvm::Expected<llvm::Constant *> kernels = extractKernels(code, options);
  if (!kernels)
    return kernels.takeError();
  SmallVector<llvm::Constant *> entries{
      module.getFunction((kInitFunction + kEntrySuffix).str()), *kernels};
  for (const std::string &stage : stages)
    entries.push_back(module.getFunction(stage + kEntrySuffix.str()));
  llvm::Constant *table = llvm::ConstantStruct::getAnon(entries);
  module.getOrInsertGlobal(kTable, table->getType())->setInitializer(table);
  if (options.isPlain)
    code.machine.setCodeGenOptLevel(llvm::CodeGenOptLevel::None);
  else
    optimize(module, **machine);
  skipLongBlocks(module);
  dropUnwindTables(module);
  return code;
}

llvm::Expected<std::string>
dtensor::emitObject(NativeCode code, const dtensor_runtime::Image &image,
                    StringRef entry, dtensor_runtime::ImageRole role) {
  llvm::Module &module = *code.module;
  llvm::GlobalVariable *table = module.getNamedGlobal(NativeCode::kTable);
  table->setLinkage(llvm::GlobalValue::InternalLinkage);

  llvm::IRBuilder<> b(*code.context);
  auto *constructor = llvm::Function::Create(
      llvm::FunctionType::get(b.getVoidTy(), /*isVarArg=*/false),
      llvm::GlobalValue::InternalLinkage, "add_image", module);
  b.SetInsertPoint(llvm::BasicBlock::Create(*code.context, "", constructor));
  std::string bytes = image.serialize();
  createCall(b, "dtensorAddImage",
             {b.CreateGlobalString(entry),
              b.getInt64(llvm::to_underlying(role)),
              b.CreateGlobalString(bytes), b.getInt64(bytes.size()), table});
  b.CreateRetVoid();
  llvm::appendToGlobalCtors(module, constructor, /*Priority=*/65535);

  auto machine = code.machine.setRelocationModel(llvm::Reloc::PIC_)
                     .setCodeModel(llvm::CodeModel::Small)
                     .createTargetMachine();
  if (!machine)
    return machine.takeError();
  return emitFile(module, **machine);
}
