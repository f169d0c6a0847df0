"""Finds the mesh, the layouts, the chunks and the recomputation for a program on a cluster."""
