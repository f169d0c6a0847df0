"""Lets the steps of one function share traces, plans and executables, as `jax.jit`s of it do.

JAX keys its caches on the function that it is given, for as long as that lives. So each function
has one wrapper, which lives as long as the function does, and must not keep it alive.
"""

import functools
import inspect
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

Callee: TypeAlias = Callable[..., Any]
Reference: TypeAlias = Callable[[], Any]
"""Returns a function, if its caller keeps that alive."""

# By the function's `id`, since an equal function may die sooner. Settings need not be hashable.
_wrappers: dict[int, list[tuple[object, Callee]]] = {}


def shared_wrapper(fn: Callee, settings: object, wrap: Callable[[Reference], Callee]) -> Callee:
    """Returns what `wrap` made for `fn` and equal settings, with the name and signature of `fn`.

    The wrapper can be called only while `fn` is alive.
    """
    try:
        reference = weakref.ref(fn)
    except TypeError:
        return _named_after(fn, wrap(lambda: fn))
    if id(fn) not in _wrappers:
        weakref.finalize(fn, _wrappers.pop, id(fn), None)
    known = _wrappers.setdefault(id(fn), [])
    for other_settings, wrapper in known:
        if other_settings == settings:
            return wrapper
    wrapper = _named_after(fn, wrap(reference))
    vars(wrapper)["__wrapped__"] = weakref.proxy(fn)
    known.append((settings, wrapper))
    return wrapper


def without_partials(fn: Callee) -> Callee:
    """Returns the function that `functools.partial`s have been put around."""
    while isinstance(fn, functools.partial):
        fn = fn.func
    return fn


def _named_after(fn: Callee, wrapper: Callee) -> Callee:
    wrapper.__name__ = getattr(without_partials(fn), "__name__", wrapper.__name__)
    with suppress(TypeError, ValueError):  # A proxy hides the signature of a callable object.
        vars(wrapper)["__signature__"] = inspect.signature(fn)
    return functools.update_wrapper(wrapper, fn, updated=())
