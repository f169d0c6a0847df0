"""Random meshes, layouts and programs for the tests of programs on several meshes."""

from .layouts import Layout, Mesh, random_layout, random_meshes
from .programs import random_program

__all__ = ["Layout", "Mesh", "random_layout", "random_meshes", "random_program"]
