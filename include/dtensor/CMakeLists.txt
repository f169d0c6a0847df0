set(dir Dialect/DTensor)
dtensor_tablegen(${dir}/DTensorDialect.td
  ${dir}/DTensorDialect.h.inc -gen-dialect-decls
  ${dir}/DTensorDialect.cpp.inc -gen-dialect-defs)
dtensor_tablegen(${dir}/DTensorEnums.td
  ${dir}/DTensorEnums.h.inc -gen-enum-decls
  ${dir}/DTensorEnums.cpp.inc -gen-enum-defs)
dtensor_tablegen(${dir}/DTensorAttrs.td
  ${dir}/DTensorAttrs.h.inc -gen-attrdef-decls
  ${dir}/DTensorAttrs.cpp.inc -gen-attrdef-defs)
dtensor_tablegen(${dir}/DTensorOps.td
  ${dir}/DTensorOps.h.inc -gen-op-decls
  ${dir}/DTensorOps.cpp.inc -gen-op-defs)
foreach(interface CollectiveOpInterface SpmdExpander TransferOpInterface)
  dtensor_tablegen(${dir}/${interface}.td
    ${dir}/${interface}.h.inc -gen-op-interface-decls
    ${dir}/${interface}.cpp.inc -gen-op-interface-defs)
endforeach()

foreach(dialect LMHLO NCCL)
  string(TOLOWER ${dialect} name)
  set(stem Dialect/${dialect}/${dialect})
  dtensor_tablegen(${stem}.td
    ${stem}Dialect.h.inc "-gen-dialect-decls -dialect=${name}"
    ${stem}Dialect.cpp.inc "-gen-dialect-defs -dialect=${name}"
    ${stem}Ops.h.inc -gen-op-decls
    ${stem}Ops.cpp.inc -gen-op-defs)
endforeach()
dtensor_tablegen(Dialect/NCCL/NCCL.td
  Dialect/NCCL/NCCLTypes.h.inc -gen-typedef-decls
  Dialect/NCCL/NCCLTypes.cpp.inc -gen-typedef-defs)
dtensor_tablegen(Dialect/NCCL/NCCLEnums.td
  Dialect/NCCL/NCCLEnums.h.inc -gen-enum-decls
  Dialect/NCCL/NCCLEnums.cpp.inc -gen-enum-defs)

foreach(group Transforms Conversion Codegen)
  dtensor_tablegen(${group}/Passes.td
    ${group}/Passes.h.inc "-gen-pass-decls -name DTensor${group}")
endforeach()
