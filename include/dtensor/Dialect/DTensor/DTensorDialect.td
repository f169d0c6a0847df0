//===- DTensorDialect.td - The dtensor dialect ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0
//
//===----------------------------------------------------------------------===//

#ifndef DTENSOR_DIALECT_DTENSOR_DTENSORDIALECT_TD
#define DTENSOR_DIALECT_DTENSOR_DTENSORDIALECT_TD

include "mlir/IR/DialectBase.td"

def DTensor_Dialect : Dialect {
  let name = "dtensor";
  let cppNamespace = "::mlir::dtensor";
  let summary = "Tensors distributed over a mesh of devices";
  let description = [{
    A *global* program computes on whole tensors, and says with layouts how some
    of them lie on a mesh. A *per-device* program computes on one device's
    blocks and communicates through collectives. `--dtensor-partition` turns the
    first into the second.

    The dialect defines these discardable attributes:

    | Attribute | On | Meaning |
    |---|---|---|
    | `dtensor.mesh` | function, op | The mesh it runs on, where no layout says so |
    | `dtensor.meshes` | op | From mesh propagation: the meshes that each run it, or none. No pass reads it |
    | `dtensor.associative` | linalg reduction | Its body only combines, and may be applied in any grouping |
    | `dtensor.precision` | linalg product | For each factor `"default"`, `"high"` or `"highest"`, as in StableHLO |
    | `dtensor.algorithm` | linalg contraction | A dictionary with the fields of StableHLO's `dot_algorithm` |
    | `dtensor.batch` | `dtensor.opaque` | The factors whose elements it treats alike wherever they stand, so that it can run on chunks of them |
    | `dtensor.attention_flops` | `dtensor.opaque` | It is a fused kernel for attention, and does this much matrix work |
    | `dtensor.triangular` | `dtensor.opaque` | The factors along which that work grows, as it does along causal queries |
    | `dtensor.group` | `dtensor.layout` | A number. The ops of a function that share it get one layout, and must state the same layout for one shape |
    | `dtensor.split` | op | From the solver: the axes of each factor of its rule |
    | `dtensor.repeat` | `all_gather` | A number that keeps CSE from merging it with its first run |
    | `dtensor.attention` | loop | It computes attention in blocks. The share of its products that a fused kernel would do in its place, or 0 if none could |
    | `dtensor.chunked` | loop | From chunking: each trip takes a chunk. A dictionary with the `argument` and the `dim` that it cuts, if it cuts an argument |
    | `dtensor.recomputed` | op | From recomputation: it repeats an earlier op, so it is not repeated again and its work does not count toward utilization |
    | `dtensor.reasons` | collective, `send_block` | A `#dtensor.reason` for each operand. It prints last, after `because` |
    | `dtensor.search_gap` | function | From the solver: the bytes that its search could not rule out saving, in its own model |
    | `dtensor.memory_price` | function | From the choice of a plan by time: the `memory-price` at which it was solved. The report gives it, so that the plan can be made again |
    | `dtensor.per_device` | function | It is a per-device program |
    | `dtensor.program` | function | The name that it shares with the functions, on other meshes, that run with it |
    | `dtensor.checked` | function | The loops and branches round its transfers were checked before it was expanded |
    | `dtensor.index` | argument, result | Its position among those of the whole program |
    | `dtensor.layout` | argument, result | How it lies on the mesh |
    | `dtensor.global_shape` | argument, result | In a per-device program, the shape of the whole tensor |
    | `dtensor.unsigned` | argument, result | Files hold its signless integers as unsigned |
    | `dtensor.donated` | argument | A result may overwrite it |
    | `dtensor.replaces` | result | The position of the donated argument that it replaces. Those that no result names are paired in order, by type |
  }];

  let useDefaultAttributePrinterParser = 0;
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let dependentDialects = ["::mlir::arith::ArithDialect"];

  let extraClassDeclaration = [{
    static constexpr StringLiteral kMeshAttr = "dtensor.mesh";
    static constexpr StringLiteral kMeshesAttr = "dtensor.meshes";
    static constexpr StringLiteral kPerDeviceAttr = "dtensor.per_device";
    static constexpr StringLiteral kProgramAttr = "dtensor.program";
    static constexpr StringLiteral kCheckedAttr = "dtensor.checked";
    static constexpr StringLiteral kAssociativeAttr = "dtensor.associative";
    static constexpr StringLiteral kPrecisionAttr = "dtensor.precision";
    static constexpr StringLiteral kAlgorithmAttr = "dtensor.algorithm";
    static constexpr StringLiteral kGroupAttr = "dtensor.group";
    static constexpr StringLiteral kSplitAttr = "dtensor.split";
    static constexpr StringLiteral kRepeatAttr = "dtensor.repeat";
    static constexpr StringLiteral kAttentionAttr = "dtensor.attention";
    static constexpr StringLiteral kAttentionFlopsAttr = "dtensor.attention_flops";
    static constexpr StringLiteral kBatchAttr = "dtensor.batch";
    static constexpr StringLiteral kTriangularAttr = "dtensor.triangular";
    static constexpr StringLiteral kChunkedAttr = "dtensor.chunked";
    static constexpr StringLiteral kRecomputedAttr = "dtensor.recomputed";
    static constexpr StringLiteral kMemoryPriceAttr = "dtensor.memory_price";
    static constexpr StringLiteral kReasonsAttr = "dtensor.reasons";
    static constexpr StringLiteral kSearchGapAttr = "dtensor.search_gap";
    static constexpr StringLiteral kIndexAttr = "dtensor.index";
    static constexpr StringLiteral kLayoutAttr = "dtensor.layout";
    static constexpr StringLiteral kGlobalShapeAttr = "dtensor.global_shape";
    static constexpr StringLiteral kUnsignedAttr = "dtensor.unsigned";
    static constexpr StringLiteral kDonatedAttr = "dtensor.donated";
    static constexpr StringLiteral kReplacesAttr = "dtensor.replaces";

    /// The fields of `dtensor.algorithm`: three types, three counts and a flag.
    static constexpr std::array<StringLiteral, 7> kAlgorithmKeys{
        "lhs_precision_type", "rhs_precision_type", "accumulation_type",
        "lhs_component_count", "rhs_component_count",
        "num_primitive_operations", "allow_imprecise_accumulation"};

    Attribute parseAttribute(DialectAsmParser &parser, Type type) const override;
    void printAttribute(Attribute attr,
                        DialectAsmPrinter &printer) const override;

    /// Whether meshes and layouts print as in TensorFlow, where they can.
    bool usesTensorFlowSpelling = false;

  private:
    void registerAttributes();
    void registerBytecodeInterface();

  public:
  }];
}

#endif // DTENSOR_DIALECT_DTENSOR_DTENSORDIALECT_TD
