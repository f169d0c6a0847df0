"""`dtensor.jit` and `from_stablehlo`: steps and arrays on our own runtime."""
