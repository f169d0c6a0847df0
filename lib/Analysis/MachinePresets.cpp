//===- MachinePresets.cpp - Common accelerators ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//
//
// Rates are those of dense products. By default XLA multiplies `f32` as TF32 on
// a GPU and as `bf16` on a TPU, so those are the rates given for it.
//
//===----------------------------------------------------------------------===//

#include "dtensor/Analysis/Machine.h"

using namespace mlir;
using namespace mlir::dtensor;

using Facts = SmallVector<MachineFact, 0>;

static constexpr StringLiteral
    kBook = "jax-ml/scaling-book, gpus.md and tpus.md",
    kBekman = "stas00/ml-engineering, compute/accelerator/README.md",
    kComposer = "mosaicml/composer, speed_monitor.py",
    kCalculon = "calculon-ai/calculon, systems/a100_80g.json",
    kXla = "openxla/xla, backends/gpu/target_config/specs",
    kJax = "JAX 0.10.2, tpu_info.py",
    kCollectives = "XLA's timings of H100s, in collectives_h100.tsv",
    kRuns = "fitted to the published runs in runs.tsv",
    kAsH100 = "assumed to be as on an H100";

static constexpr double kH100Products = 0.65, kH100Attention = 0.2,
                        kMemoryEfficiency = 0.9;

static Facts withGpuFacts(Facts facts) {
  facts.append(
      {{"devices-per-host", 8, kBook},
       {"kernel-latency", 1e-6, "openxla/xla, gpu_performance_model_base.h"},
       {"memory-efficiency", kMemoryEfficiency, kCalculon},
       {"latency", 35e-6, kCollectives},
       {"link-efficiency", 0.72, kCollectives},
       {"network-latency", 9.6e-6, "NVIDIA/nccl, src/graph/tuning.cc"},
       {"network-efficiency", 0.5, kRuns},
       {"overlap", 0.25, kRuns}});
  return facts;
}

static Facts withTpuFacts(Facts facts) {
  facts.append({{"latency", 1e-6, kBook},
                {"product-efficiency", kH100Products, kAsH100},
                {"memory-efficiency", kMemoryEfficiency, kAsH100}});
  return facts;
}

ArrayRef<std::pair<StringRef, Facts>> dtensor::getMachinePresets() {
  static const std::pair<StringRef, Facts> presets[] = {
      {"a100", withGpuFacts({{"flops", 312e12, kBook},
                             {"flops.f32", 156e12, kBekman},
                             {"flops.f64", 19.5e12, kComposer},
                             {"flops.i8", 624e12, kBekman},
                             {"vector-flops", 19.5e12, kBekman},
                             {"memory", 80e9, kBook},
                             {"memory-bandwidth", 2e12, kBook},
                             {"bandwidth", 300e9, kBook},
                             {"network-bandwidth", 25e9, kCalculon},
                             {"product-efficiency", 0.75, kRuns},
                             {"attention-efficiency", 0.4, kRuns}})},
      {"h100", withGpuFacts({{"flops", 989e12, kBook},
                             {"flops.f32", 494.5e12, kBekman},
                             {"flops.f64", 67e12, kComposer},
                             {"flops.f8", 1979e12, kBekman},
                             {"flops.i8", 1979e12, kBekman},
                             {"vector-flops", 67e12, kBekman},
                             {"memory", 84942979072, kXla},
                             {"memory-bandwidth", 3.3523e12, kXla},
                             {"bandwidth", 450e9, kBook},
                             {"network-bandwidth", 50e9, kBook},
                             {"product-efficiency", kH100Products, kRuns},
                             {"attention-efficiency", kH100Attention, kRuns}})},
      {"h200",
       withGpuFacts({{"flops", 989e12, kBook},
                     {"flops.f32", 494.5e12, kBekman},
                     {"flops.f64", 67e12, kComposer},
                     {"flops.f8", 1979e12, kBekman},
                     {"flops.i8", 1979e12, kBekman},
                     {"vector-flops", 67e12, kBekman},
                     {"memory", 141e9, kBook},
                     {"memory-bandwidth", 4.8e12, kBook},
                     {"bandwidth", 450e9, kBook},
                     {"network-bandwidth", 50e9, kAsH100},
                     {"product-efficiency", kH100Products, kAsH100},
                     {"attention-efficiency", kH100Attention, kAsH100}})},
      {"b200", withGpuFacts(
                   {{"flops", 2250e12, kBook},
                    {"flops.f32", 1125e12, kBekman},
                    {"flops.f64", 37.2e12, kXla},
                    {"flops.f8", 4500e12, kBekman},
                    {"flops.i8", 4500e12, kBekman},
                    {"vector-flops", 80e12, kBekman},
                    {"memory", 191502876672, kXla},
                    {"memory-bandwidth", 7.672e12, kXla},
                    {"bandwidth", 900e9, kBook},
                    {"network-bandwidth", 50e9, "NVIDIA's DGX B200 user guide"},
                    {"product-efficiency", kH100Products, kAsH100},
                    {"attention-efficiency", kH100Attention, kAsH100}})},
      {"tpu-v4", withTpuFacts({{"flops", 275e12, kJax},
                               {"flops.i8", 275e12, kBook},
                               {"memory", 34.4e9, kJax},
                               {"memory-bandwidth", 1.23e12, kJax},
                               {"bandwidth", 45e9, kBook},
                               {"network-bandwidth", 6.25e9, kBook},
                               {"torus-rank", 3, kBook},
                               {"torus-devices", 4096, kBook},
                               {"torus-wrap", 4, kBook}})},
      {"tpu-v5e", withTpuFacts({{"flops", 197e12, kJax},
                                {"flops.i8", 394e12, kBook},
                                {"memory", 17.2e9, kJax},
                                {"memory-bandwidth", 0.82e12, kJax},
                                {"bandwidth", 45e9, kBook},
                                {"network-bandwidth", 3.125e9, kBook},
                                {"torus-rank", 2, kBook},
                                {"torus-devices", 256, kBook},
                                {"torus-wrap", 16, kBook}})},
      {"tpu-v5p", withTpuFacts({{"flops", 459e12, kJax},
                                {"flops.i8", 918e12, kBook},
                                {"memory", 103e9, kJax},
                                {"memory-bandwidth", 2.46e12, kJax},
                                {"bandwidth", 90e9, kBook},
                                {"network-bandwidth", 6.25e9, kBook},
                                {"torus-rank", 3, kBook},
                                {"torus-devices", 8960, kBook},
                                {"torus-wrap", 4, kBook}})},
      {"tpu-v6e", withTpuFacts({{"flops", 920e12, kJax},
                                {"flops.i8", 1840e12, kBook},
                                {"memory", 34.4e9, kJax},
                                {"memory-bandwidth", 1.64e12, kJax},
                                {"bandwidth", 90e9, kBook},
                                {"network-bandwidth", 3.125e9, kBook},
                                {"torus-rank", 2, kBook},
                                {"torus-devices", 256, kBook},
                                {"torus-wrap", 16, kBook}})}};
  return presets;
}
