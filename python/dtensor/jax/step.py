"""`dtensor.jax.jit`: `jax.jit`, with our partitioner in place of XLA's."""

import functools
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any, overload

import jax
from jax.stages import Lowered, Traced

from dtensor.diagnostics import CompileWarning, warn_caller
from dtensor.frontend.jax_internals import at_top_level, lower_for_any_devices
from dtensor.frontend.options import Options, PipelineOptions
from dtensor.jax.primitive import partitioned, plan_of
from dtensor.machine import Machine
from dtensor.native.array import Array
from dtensor.native.detours import warn_of_detours_to_xla
from dtensor.report.plan import Plan


class Step:
    """A function that XLA runs on our plan. It has the members of a `jax.jit` function."""

    def __init__(
        self, fn: Callable[..., Any], jit_settings: dict[str, Any], options: PipelineOptions
    ) -> None:
        self._plain = jax.jit(fn, **jit_settings)
        functools.update_wrapper(self, fn, updated=())
        self._partitioned = jax.jit(partitioned(fn, jit_settings, options), **jit_settings)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Starts the step and returns `jax.Array`s. Under a trace, it is plain `jax.jit`."""
        if not at_top_level():
            return self._plain(*args, **kwargs)
        if Array._was_ever_made:
            warn_of_detours_to_xla(args, kwargs)
        return self._partitioned(*args, **kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def plan(self, /, *args: Any, **kwargs: Any) -> Plan:
        """Returns the plan that a call would run, for arrays or `ShapeDtypeStruct`s.

        Nothing is compiled, so the mesh may be abstract.
        """
        plan = plan_of(lower_for_any_devices(self.trace(*args, **kwargs)))
        if jax.sharding.get_abstract_mesh().size > 1 and not any(plan._report["meshes"]):
            warn_caller(
                CompileWarning(
                    "this plan is for one device, since JAX ignores an abstract mesh that no "
                    "sharding names; give an argument or a result a NamedSharding on it"
                )
            )
        return plan

    def trace(self, /, *args: Any, **kwargs: Any) -> Traced:
        """Returns JAX's own `Traced`. Lowering it partitions."""
        return self._partitioned.trace(*args, **kwargs)

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        """Partitions, and returns JAX's own `Lowered`."""
        return self._partitioned.lower(*args, **kwargs)

    def eval_shape(self, /, *args: Any, **kwargs: Any) -> Any:
        """Returns the shapes and types of the results."""
        return self._plain.eval_shape(*args, **kwargs)

    def clear_cache(self) -> None:
        """Forgets every trace, plan and executable."""
        for jitted in (self._plain, self._partitioned):
            jitted.clear_cache()  # type: ignore[attr-defined]  # JAX adds it to the class.

    def __repr__(self) -> str:
        return f"<dtensor.jax.Step of {vars(self)['__wrapped__']!r}>"


@overload
def jit(fun: Callable[..., Any], /, **settings: Any) -> Step: ...


@overload
def jit(**settings: Any) -> Callable[[Callable[..., Any]], Step]: ...


def jit(  # type: ignore[misc]  # The overloads leave the settings to this signature.
    fun: Callable[..., Any] | None = None,
    /,
    *,
    in_shardings: Any = None,
    out_shardings: Any = None,
    static_argnums: int | Sequence[int] | None = None,
    static_argnames: str | Iterable[str] | None = None,
    donate_argnums: int | Sequence[int] | None = None,
    donate_argnames: str | Iterable[str] | None = None,
    keep_unused: bool = False,
    device: Any = None,
    backend: str | None = None,
    inline: bool = False,
    compiler_options: dict[str, Any] | None = None,
    memory_limit: float | None = None,
    max_bytes: float | None = None,
    machine: Machine | None = None,
    options: Options | None = None,
) -> Step | Callable[[Callable[..., Any]], Step]:
    """Returns a version of a JAX function that dtensor partitions, and that XLA compiles and runs.

    The settings up to `compiler_options` are those of `jax.jit`, and the rest those of
    `dtensor.jit`. Without `fun`, it returns a decorator. Under `grad`, `vmap` or another `jit`,
    the function is inlined, and the outermost `jit` partitions.

    Raises:
        Error: If one of dtensor's settings is malformed. JAX raises its own errors for the others.
    """
    pipeline_options = PipelineOptions(options, memory_limit, max_bytes, machine, for_xla=True)
    settings = {
        "in_shardings": in_shardings,
        "out_shardings": out_shardings,
        "static_argnums": static_argnums,
        "static_argnames": static_argnames,
        "donate_argnums": donate_argnums,
        "donate_argnames": donate_argnames,
        "keep_unused": keep_unused,
        "device": device,
        "backend": backend,
        "inline": inline,
        "compiler_options": compiler_options,
    }
    given = {name: value for name, value in settings.items() if value is not None}
    decorate = functools.partial(Step, jit_settings=given, options=pipeline_options)
    return decorate if fun is None else decorate(fun)
