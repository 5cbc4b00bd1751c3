"""The options of the readers."""

import dataclasses
from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """How to read a file. `width` and `names` are the features that it has to meet."""

    format: str | None = None
    columns: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    header: bool | None = None
    decimal: str | None = None
    first_index: int | None = None
    width: int | None = None
    names: tuple[str, ...] | None = None

    def meeting(self, width: int, names: tuple[str, ...] | None) -> "Reading":
        if self.width not in (None, width):
            raise ValueError(f"--width is {self.width}, but the map takes {width} features")
        return dataclasses.replace(self, width=width, names=names)

    def keeping(self, label: str | None) -> "Reading":
        return self if label is None else dataclasses.replace(self, keep=(*self.keep, label))
