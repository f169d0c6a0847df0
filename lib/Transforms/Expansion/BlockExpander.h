//===- BlockExpander.h - Global ops to local ops --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_LIB_TRANSFORMS_EXPANSION_BLOCKEXPANDER_H
#define DTENSOR_LIB_TRANSFORMS_EXPANSION_BLOCKEXPANDER_H

#include "RelayoutBuilder.h"
#include "WindowBuilder.h"
#include "dtensor/Analysis/FreeValues.h"
#include "dtensor/Analysis/Frequency.h"
#include "dtensor/Dialect/DTensor/SpmdExpander.h"

#include <deque>

namespace mlir::dtensor {

/// Runs the expander of each op, and keeps track of the layouts that each
/// global value has been built in.
class BlockExpander final : public ExpansionContext {
public:
  BlockExpander(MeshAttr mesh, SymbolTableCollection &symbols,
                const Routes &routes)
      : builder(mesh.getContext()), mesh(mesh), symbols(symbols),
        routes(routes), model(mesh), relayouts(builder, mesh, model),
        halos(mesh), userLoc(builder.getUnknownLoc()) {}

  /// Blames the relayouts built from now on on `op`, at `loc`.
  void setUser(Operation *op, Location loc) {
    user = op;
    userLoc = loc;
  }

  /// Removes what no result needs from `function`, which has been expanded, and
  /// builds the exchanges that were held back. Fails if a relayout was refused.
  LogicalResult finish(Operation *function);

  OpBuilder &getBuilder() override { return builder; }
  MeshAttr getMesh() override { return mesh; }
  SymbolTableCollection &getSymbols() override { return symbols; }
  Route getRoute(StringAttr key) override { return routes.at(key); }
  OpSplit getSplit(Operation *op, const OpRule &rule) override;
  std::optional<Layout> getLayout(Value global) override;
  std::optional<Layout> getWantedLayout(Value global) override;
  Value getLocal(Value global, const Layout &layout) override;
  Value getLocalEmpty(Value global, const Layout &layout) override;
  Value getWindows(Value local, const Sharding &held, const Sharding &wanted,
                   const Windows &windows) override {
    return halos.request(builder, userLoc, local, held, wanted, windows);
  }
  void warnOfGather(Operation *op, Value global, const Layout &layout) override;
  double getLocalCost(Value global, const Layout &layout) override;
  double getRelayoutCost(Type globalType, const Layout &from,
                         const Layout &to) override {
    return model.getBytesSent(globalType, from, to) *
           getExpectedGrowth(globalType);
  }
  void setLocal(Value global, Value local, const Layout &layout) override;
  void setAlias(Value global, Value source, const Layout &layout) override;
  LogicalResult expandBlock(Block &block) override;
  Operation *cloneLocal(Operation *op, ValueRange operands,
                        TypeRange resultTypes) override;

private:
  struct Version {
    Layout layout;
    Value local;
  };

  /// The local forms of one value. All stand in `block`, so that any later user
  /// of the value can read any of them.
  struct Family {
    Block *block;
    SmallVector<Version, 1> versions = {};
    /// For a free value, the op to expand again for each layout.
    SpmdExpander recipe = {};
  };

  struct Entry {
    Family *family = nullptr;
    std::optional<Layout> layout;
  };

  LogicalResult expandOp(Operation *op);
  double getBytesSent(Value global, const Layout &layout);
  void expandReplicated(Operation *op);
  Family &addFamily(Value global, std::optional<Layout> layout);
  std::pair<const Version *, double>
  findCheapest(const Family &family, Type type, const Layout &layout);

  OpBuilder builder;
  MeshAttr mesh;
  SymbolTableCollection &symbols;
  const Routes &routes;
  CostModel model;
  RelayoutBuilder relayouts;
  WindowBuilder halos;
  Operation *user = nullptr;
  Location userLoc;
  FreeValues freeValues;
  std::deque<Family> families;
  DenseMap<Value, Entry> entries;
  /// The layout that each free value is being made in.
  DenseMap<Value, Layout> requested;
  /// The ops of a block share an empty tensor of each static type.
  DenseMap<std::pair<Block *, Type>, Value> empties;
};

} // namespace mlir::dtensor

#endif // DTENSOR_LIB_TRANSFORMS_EXPANSION_BLOCKEXPANDER_H
