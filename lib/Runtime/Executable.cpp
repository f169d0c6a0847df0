//===- Executable.cpp - A compiled program, ready to run ------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#include "dtensor/Runtime/Executable.h"

#include "Endpoint.h"
#include "ThreadTeam.h"
#include "dtensor/Runtime/Error.h"

#include <algorithm>
#include <mutex>

using namespace dtensor_runtime;

namespace {
struct Worker {
  Endpoint endpoint;
  const Image::Stage *stage;
  size_t position;
  Buffer arena;
  std::vector<std::byte *> buffers = {};
};
} // namespace

struct Executable::Impl {
  Impl(Image image, World &world);
  void splitCommunicators();
  void verifyArguments(const std::vector<ShardedArray *> &arguments) const;

  /// Runs every worker, and throws what the first to fail threw.
  void runStep(StopFlag stop);

  Image image;
  World &world;
  std::unique_ptr<Transport> transport;
  std::vector<Worker> workers;
  std::optional<ThreadTeam> team;
  std::mutex mutex;
};

/// Checks that `image` suits `world`, and is what its other processes have.
static void verifyFit(const Image &image, World &world) {
  if (image.target == (world.getDevice().isHost() ? Target::Cuda : Target::Cpu))
    throw Error(image.target == Target::Cuda
                    ? "a program for the GPU needs the nccl transport"
                    : "the nccl transport needs a program for the target cuda");
  std::vector<int64_t> others = world.findDissenters(image.fingerprint);
  if (!others.empty())
    throw Error(world.getLabel() + "its program differs from that of " +
                describeRanks(others));
}

Executable::Impl::Impl(Image owned, World &world)
    : image(std::move(owned)), world(world) {
  verifyFit(image, world);
  transport = world.createTransport(image.devices);
  Device &device = world.getDevice();
  Device::Launcher launcher =
      image.kernels ? device.load(image.kernels) : nullptr;
  for (const Image::Stage &stage : image.stages)
    for (size_t position = 0; position < stage.ranks.size(); ++position)
      if (int64_t rank = stage.ranks[position];
          world.holds(image.devices[rank]))
        workers.push_back(
            {Endpoint(*transport, device, launcher, rank, image.devices),
             &stage, position, world.allocate(stage.arenaBytes)});
  // A process cannot tell which cores the others of its run need.
  if (!world.isDistributed())
    for (Worker &worker : workers)
      worker.endpoint.numThreads =
          std::max<size_t>(1, getNumCores() / workers.size());
  splitCommunicators();
  team.emplace(workers.size());
}

void Executable::Impl::splitCommunicators() {
  Endpoint &first = workers.front().endpoint;
  first.activate();
  image.init(nullptr);
  first.deactivate();
  for (const Groups &groups : first.takeSplits()) {
    transport->addCommunicator(groups);
    for (Worker &worker : workers)
      worker.endpoint.addCommunicator(groups);
  }
}

void Executable::Impl::runStep(StopFlag stop) {
  std::optional<std::string> failure;
  std::once_flag first;
  transport->beginStep();
  team->run([&](size_t index) {
    Worker &worker = workers[index];
    worker.endpoint.activate(stop);
    try {
      worker.stage->entry(worker.buffers.data());
      transport->finishStep();
    } catch (const std::exception &error) {
      std::call_once(first, [&] { failure = error.what(); });
    }
    worker.endpoint.deactivate();
    transport->leaveStep();
  });
  if (failure)
    throw Error(world.getLabel() + *failure);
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
    if (!arguments[index]->fits(world, spec))
      fail("must be " + describe(spec.type, spec.shape) + " in " + spec.layout);
    if (image.arguments[index].isDonated &&
        std::count(arguments.begin(), arguments.end(), arguments[index]) > 1)
      fail("is donated, and so cannot be passed twice");
  }
}

Executable::Executable(Image image, World &world)
    : impl(std::make_unique<Impl>(std::move(image), world)) {}

Executable::~Executable() = default;

const Image &Executable::getImage() const { return impl->image; }

World &Executable::getWorld() const { return impl->world; }

std::vector<ShardedArray>
Executable::run(const std::vector<ShardedArray *> &arguments, StopFlag stop) {
  std::lock_guard lock(impl->mutex);
  const Image &image = impl->image;
  impl->verifyArguments(arguments);

  // Messages carry no names, so those of two steps would be mixed up silently.
  uint64_t token = extendToken(image.fingerprint, arguments.size() + 1);
  for (const ShardedArray *argument : arguments)
    token = extendToken(token, argument->origin);
  uint64_t call = impl->world.agreeOnCall(token);

  // Allocation can fail, so it comes before any argument is consumed.
  std::vector<std::optional<ShardedArray>> fresh(image.results.size());
  for (size_t index = 0; index < fresh.size(); ++index)
    if (!image.results[index].donor)
      fresh[index].emplace(impl->world, image.results[index].spec);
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
    results.back().origin = extendToken(call << 32, index + 1);
  }
  for (size_t index = 0; index < arguments.size(); ++index)
    if (image.arguments[index].isDonated)
      spent.emplace_back(image.arguments[index].spec, *arguments[index]);

  impl->runStep(stop);
  return results;
}

std::vector<ShardedArray>
Executable::consume(std::vector<ShardedArray> arguments) {
  std::vector<ShardedArray *> pointers(arguments.size());
  std::transform(arguments.begin(), arguments.end(), pointers.begin(),
                 [](ShardedArray &argument) { return &argument; });
  return run(pointers);
}

std::vector<RankStats> Executable::getStats() const {
  std::lock_guard lock(impl->mutex);
  std::vector<RankStats> stats(impl->image.getNumDevices());
  // The ranks of one device share its links, but run side by side.
  for (const Worker &worker : impl->workers) {
    const RankStats &own = worker.endpoint.getStats();
    RankStats &total = stats[impl->image.devices[worker.endpoint.getRank()]];
    total.bytesSent += own.bytesSent;
    total.bytesReceived += own.bytesReceived;
    total.seconds = std::max(total.seconds, own.seconds);
    total.communicationSeconds =
        std::max(total.communicationSeconds, own.communicationSeconds);
  }
  return stats;
}
