"""A frozen dataclass for objects that every fit makes.

The type checker forbids changes to it. A dataclass that forbade them at run time would take five times as long to make.
"""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False, frozen_default=True)
def frozen(cls: type[T]) -> type[T]:
    """As `dataclass(frozen=True, eq=False)`."""
    return dataclass(eq=False)(cls)
