//===- Executable.cpp - A compiled program, ready to run ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/Executable.h"

#include "Endpoint.h"
#include "ThreadTeam.h"
#include "ThreadTransport.h"
#include "dtensor/Runtime/Error.h"

#include <algorithm>

using namespace dtensor_runtime;

size_t Image::getPeakBytes() const {
  std::vector<size_t> bytes(devices.size());
  for (const Stage &stage : stages) {
    size_t total = stage.arenaBytes;
    for (size_t index : stage.arguments)
      total += arguments[index].spec->getBlockBytes();
    for (size_t index : stage.results)
      total += results[index].donor ? 0 : results[index].spec->getBlockBytes();
    for (int64_t rank : stage.ranks)
      bytes[devices[rank]] += total;
  }
  return *std::max_element(bytes.begin(), bytes.end());
}

namespace {
struct Worker {
  Endpoint endpoint;
  const Image::Stage *stage = nullptr;
  size_t position = 0;
  Buffer arena = {};
  std::vector<std::byte *> buffers = {};
};
} // namespace

struct Executable::Impl {
  explicit Impl(Image image);

  void verifyArguments(const std::vector<ShardedArray *> &arguments) const;

  /// Runs `job` on every rank, and throws what the first to fail threw.
  void runOnAllRanks(const std::function<void(Worker &)> &job);

  Image image;
  std::unique_ptr<Transport> transport;
  std::vector<Worker> workers;
  ThreadTeam team;
  std::mutex mutex;
};

Executable::Impl::Impl(Image owned)
    : image(std::move(owned)),
      transport(createThreadTransport(image.devices.size())),
      team(image.devices.size()) {
  for (size_t rank = 0; rank < image.devices.size(); ++rank)
    workers.push_back({Endpoint(*transport, rank, image.devices)});
  for (const Image::Stage &stage : image.stages) {
    for (size_t position = 0; position < stage.ranks.size(); ++position) {
      Worker &worker = workers[stage.ranks[position]];
      worker.stage = &stage;
      worker.position = position;
      worker.arena = Buffer(stage.arenaBytes);
    }
  }
  runOnAllRanks([&](Worker &) { image.init(nullptr); });
}

void Executable::Impl::runOnAllRanks(const std::function<void(Worker &)> &job) {
  std::exception_ptr failure;
  std::once_flag first;
  transport->beginStep();
  team.run([&](size_t rank) {
    Endpoint &endpoint = workers[rank].endpoint;
    endpoint.activate();
    try {
      job(workers[rank]);
    } catch (...) {
      std::call_once(first, [&] { failure = std::current_exception(); });
    }
    endpoint.deactivate();
    transport->endStep(rank);
  });
  if (failure)
    std::rethrow_exception(failure);
}

void Executable::Impl::verifyArguments(
    const std::vector<ShardedArray *> &arguments) const {
  if (arguments.size() != image.arguments.size())
    throw Error("the program takes " + std::to_string(image.arguments.size()) +
                " arguments, but got " + std::to_string(arguments.size()));
  for (size_t index = 0; index < arguments.size(); ++index) {
    auto fail = [&](const std::string &cause) {
      throw Error("argument " + std::to_string(index) + " " + cause);
    };
    const TensorSpec &spec = *image.arguments[index].spec;
    if (arguments[index]->isDeleted())
      fail("was donated, and can no longer be used");
    if (!spec.isCompatible(arguments[index]->getSpec()))
      fail("must be " + describe(spec.type, spec.shape) + " in " + spec.layout);
    if (image.arguments[index].isDonated &&
        std::count(arguments.begin(), arguments.end(), arguments[index]) > 1)
      fail("is donated, and so cannot be passed twice");
  }
}

Executable::Executable(Image image) {
  if (image.devices.size() > kMaxRanks)
    throw Error("the threads transport runs at most " +
                std::to_string(kMaxRanks) + " devices, and this program has " +
                std::to_string(image.devices.size()));
  impl = std::make_unique<Impl>(std::move(image));
}

Executable::~Executable() = default;

const Image &Executable::getImage() const { return impl->image; }

std::vector<ShardedArray>
Executable::run(const std::vector<ShardedArray *> &arguments) {
  std::lock_guard lock(impl->mutex);
  const Image &image = impl->image;
  impl->verifyArguments(arguments);

  // Allocation can fail, so it comes before any argument is consumed.
  std::vector<std::optional<ShardedArray>> fresh(image.results.size());
  for (size_t index = 0; index < fresh.size(); ++index)
    if (!image.results[index].donor)
      fresh[index].emplace(image.results[index].spec);
  for (Worker &worker : impl->workers) {
    worker.buffers.clear();
    for (size_t index : worker.stage->arguments)
      worker.buffers.push_back(arguments[index]->getBlock(worker.position));
    for (size_t index : worker.stage->results)
      if (fresh[index])
        worker.buffers.push_back(fresh[index]->getBlock(worker.position));
    worker.buffers.push_back(worker.arena.data());
  }

  std::vector<ShardedArray> results, spent;
  for (size_t index = 0; index < fresh.size(); ++index) {
    const auto &[spec, donor] = image.results[index];
    results.push_back(donor ? ShardedArray(spec, *arguments[*donor])
                            : std::move(*fresh[index]));
  }
  for (size_t index = 0; index < arguments.size(); ++index)
    if (image.arguments[index].isDonated)
      spent.emplace_back(image.arguments[index].spec, *arguments[index]);

  impl->runOnAllRanks(
      [](Worker &worker) { worker.stage->entry(worker.buffers.data()); });
  return results;
}

std::vector<RankStats> Executable::getStats() const {
  std::lock_guard lock(impl->mutex);
  std::vector<RankStats> stats;
  stats.reserve(impl->workers.size());
  for (const Worker &worker : impl->workers)
    stats.push_back(worker.endpoint.getStats());
  return stats;
}
