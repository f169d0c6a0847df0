"""What both `jit`s share: tracing and lowering, signatures, shardings, donation and options."""
