"""Finds the arguments of a call that settings such as `static_argnums` pick."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax

from dtensor.errors import Error
from dtensor.frontend.values import Slot
from dtensor.native.arguments import argument_names, as_argnums, positions, types_of

StaticKey: TypeAlias = tuple[tuple[int | str, type, Any], ...]

_Kind = inspect.Parameter


class Selection:
    """Some parameters of a function, whether a call passes them by position or by keyword."""

    def __init__(
        self,
        fn: Callable[..., Any],
        role: str,
        argnums: int | Sequence[int],
        argnames: str | Iterable[str],
    ) -> None:
        """Checks the settings `{role}_argnums` and `{role}_argnames` against `fn`."""
        self._role = role
        numbers = as_argnums(argnums, f"{role}_argnums")
        parameters = parameters_of(fn)
        self._names = _checked_names(argnames, parameters, f"{role}_argnames")
        self._positions: set[int] = set()
        for position, parameter in enumerate(parameters):
            is_picked = position in numbers or parameter.name in self._names
            if is_picked and parameter.kind is _Kind.POSITIONAL_OR_KEYWORD:
                self._positions.add(position)
                self._names.add(parameter.name)
        # A call may leave out a named parameter, but must have any other that a number picks.
        self._numbers = [number for number in numbers if number not in self._positions]

    def among(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[int | str]:
        """Returns the positions and the keywords of the picked arguments, in a fixed order."""
        picked = positions(self._numbers, len(args), f"{self._role}_argnums")
        picked.update(position for position in self._positions if position < len(args))
        return [*sorted(picked), *sorted(self._names.intersection(kwargs))]


class Arguments(NamedTuple):
    """The arguments of a call, with the static ones set apart."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    """Like `args`, it has None for each static one."""
    static: dict[int | str, Any]
    """By position or by keyword."""

    @staticmethod
    def split(args: tuple[Any, ...], kwargs: dict[str, Any], static: Selection) -> "Arguments":
        """Sets apart the arguments that `static` picks."""
        values = {
            place: args[place] if isinstance(place, int) else kwargs[place]
            for place in static.among(args, kwargs)
        }
        return Arguments(
            tuple(None if i in values else arg for i, arg in enumerate(args)),
            {key: None if key in values else arg for key, arg in kwargs.items()},
            values,
        )

    def leaves(self) -> list[Any]:
        """Returns the leaves that are not static, with those of keywords last."""
        return jax.tree.leaves((self.args, self.kwargs))

    def slots(self) -> list[Slot]:
        """Returns the name and the type of each of the `leaves`."""
        types = types_of(self.leaves(), self.args, self.kwargs)
        return list(map(Slot, argument_names(self.args, self.kwargs), types))

    def dynamic(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Returns `args` and `kwargs` without the static ones."""
        args = tuple(arg for i, arg in enumerate(self.args) if i not in self.static)
        return args, {key: arg for key, arg in self.kwargs.items() if key not in self.static}

    def with_leaves(self, leaves: Iterable[Any]) -> tuple[list[Any], dict[str, Any]]:
        """Returns all the arguments, with other values for the leaves that are not static."""
        args, kwargs = jax.tree.unflatten(jax.tree.structure((self.args, self.kwargs)), leaves)
        return (
            [self.static.get(i, arg) for i, arg in enumerate(args)],
            {key: self.static.get(key, arg) for key, arg in kwargs.items()},
        )

    def static_key(self) -> StaticKey:
        """Returns what identifies the static arguments. Types count, since 1 == 1.0 == True."""
        for place, value in self.static.items():
            try:
                hash(value)
            except TypeError as error:
                name = f"args[{place}]" if isinstance(place, int) else f"kwargs[{place!r}]"
                raise Error(f"{name}: a static argument must be hashable: {error}") from None
        return tuple((place, type(value), value) for place, value in self.static.items())


def parameters_of(fn: Callable[..., Any]) -> list[inspect.Parameter]:
    """Returns the parameters of `fn`. One that hides its signature takes anything."""
    try:
        return list(inspect.signature(fn).parameters.values())
    except (TypeError, ValueError):
        return [_Kind("args", _Kind.VAR_POSITIONAL), _Kind("kwargs", _Kind.VAR_KEYWORD)]


def _checked_names(
    argnames: str | Iterable[str], parameters: Sequence[inspect.Parameter], option: str
) -> set[str]:
    is_single = isinstance(argnames, str) or not isinstance(argnames, Iterable)
    names: list[Any] = [argnames] if is_single else list(argnames)
    if not all(isinstance(name, str) for name in names):
        raise Error(f"{option}: expected a name or a sequence of names, got {argnames!r}")
    if not any(parameter.kind is _Kind.VAR_KEYWORD for parameter in parameters):
        keywords = (_Kind.POSITIONAL_OR_KEYWORD, _Kind.KEYWORD_ONLY)
        known = [parameter.name for parameter in parameters if parameter.kind in keywords]
        for name in names:
            if name not in known:
                raise Error(f"{option}: the function has no keyword {name!r}, only {known}")
    return set(names)
