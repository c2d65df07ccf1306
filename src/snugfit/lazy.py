"""A property, or any value, that is worked out once and only if asked for, without a lock.

In Python 3.11 `functools.cached_property` shares one lock among all instances. Threads would queue on it, and a
process forked while another thread held it would wait for ever.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

T = TypeVar("T")

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """As the standard one is from Python 3.12."""

        def __init__(self, function: Callable[[Any], Any]) -> None:
            self.function, self.__doc__ = function, function.__doc__

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            value = instance.__dict__[self.function.__name__] = self.function(instance)
            return value


class Later(Generic[T]):
    """A call that is put off until its `value` is wanted."""

    def __init__(self, function: Callable[..., T], *args: Any) -> None:
        self._function, self._args = function, args

    @cached_property
    def value(self) -> T:
        return self._function(*self._args)
