"""Lets a function run on the host that it is about, with no change to its callers."""

import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from routedeck.core.views.hosts.host import NO_PLACEHOLDER, Call, Effect, Host
from routedeck.core.views.rows import Row


class _Located(Protocol):
    def host_of(self, row: Row | None = None) -> Host | None:
        """Return the row's host, or else its own. None is this machine."""


_Place = TypeVar("_Place", bound=_Located)
_Result = TypeVar("_Result")
_Args = ParamSpec("_Args")

CALLS: dict[str, tuple[Effect, Callable[..., object]]] = {}
"""What a host runs when asked. Other versions know these by name, so do not rename one."""


def on_its_host(
    effect: Effect, placeholder: object = NO_PLACEHOLDER
) -> Callable[
    [Callable[Concatenate[_Place, _Args], _Result]], Callable[Concatenate[_Place, _Args], _Result]
]:
    """Mark a method of `Views`, or a function of `tui/services` that takes a context first.

    Its arguments and its result must be data. A row travels as a reference, and is read anew there.
    """

    def mark(
        function: Callable[Concatenate[_Place, _Args], _Result],
    ) -> Callable[Concatenate[_Place, _Args], _Result]:
        name = function.__qualname__
        call = Call(name, effect, function.__annotations__["return"], placeholder)
        CALLS[name] = effect, function

        @functools.wraps(function)
        def routed(place: _Place, /, *args: _Args.args, **options: _Args.kwargs) -> _Result:
            host = place.host_of(args[0] if args and isinstance(args[0], Row) else None)
            if host is None:
                return function(place, *args, **options)
            result: _Result = host.call(call, args, options)
            return result

        return routed

    return mark
