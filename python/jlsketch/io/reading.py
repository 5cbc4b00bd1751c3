"""The options of the readers."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Reading:
    """How to read a source. `read` says what each option means."""

    format: str | None = None
    column: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    feature: tuple[str, ...] = ()
    labels: Path | None = None
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    skip_empty_rows: bool = False
    quotes: bool | None = None
    first_index: int | None = None
    width: int | None = None
    # The features of a saved map or an earlier file, which this one has to meet.
    names: tuple[str, ...] | None = None
    # Which array is taken from a file that has both `train` and `test`.
    split: str = "train"

    def meeting(
        self, width: int, names: tuple[str, ...] | None, first_index: int | None
    ) -> "Reading":
        if self.width not in (None, width):
            raise ValueError(f"width={self.width} is given, but the map takes {width} features")
        if self.first_index is not None:
            first_index = self.first_index
        return dataclasses.replace(self, width=width, names=names, first_index=first_index)

    def keeping(self, *labels: str | None) -> "Reading":
        return dataclasses.replace(self, keep=(*self.keep, *filter(None, labels)))

    def refuse_columns(self) -> None:
        if self.column or self.feature:
            raise ValueError(f"column= and feature= need named columns, which {self.format} lacks")
