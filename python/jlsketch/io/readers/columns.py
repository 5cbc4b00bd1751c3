"""Tells a table's features from its ids and labels."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from ..._support.checks import some
from ...data import Array
from .reading import Reading

SAMPLE_ROWS = 100

_LABEL_NAME = re.compile(
    r"(?i:id|idx|index|row|key|label|class|target|unnamed: \d+|__index_level_\d+__)"
)
# These are ids only if they hold whole numbers: "user_id", "userId", "label_2", or no name.
_ID_NAME = re.compile(r"(?i:.*[\W_]id|(id|label)[\W_].*)|.*[a-z]I[dD]|")


def refuse_column_options(reading: Reading) -> None:
    if reading.columns or reading.features:
        raise ValueError(f"--column and --feature need named columns, which {reading.format} lacks")


def choose_features(
    names: Sequence[str],
    numeric: Mapping[int, Array],
    reading: Reading,
    notes: list[str],
    *,
    named: bool = True,
) -> list[int]:
    """The places of the features. `numeric` has the first values of each column of numbers."""
    if reading.columns:
        chosen = places(names, reading.columns)
        if not (reading.names and named):
            return chosen
        return [chosen[i] for i in _saved_places([names[i] for i in chosen], reading.names, notes)]
    if reading.names and named:
        return _saved_places(names, reading.names, notes)
    kept, wanted = set(places(names, reading.keep)), set(places(names, reading.features))
    unsettled = {i: values for i, values in numeric.items() if i not in kept and i not in wanted}
    whole = {i for i, values in unsettled.items() if (values == np.round(values)).all()}
    candidates = [
        i
        for i in unsettled
        if not (_LABEL_NAME.fullmatch(names[i]) or (i in whole and _ID_NAME.fullmatch(names[i])))
    ]
    features = sorted({*candidates, *wanted})
    if not features:
        raise ValueError(f"none of the columns {some(names)} holds features")
    has_fractions = any(i not in whole for i in candidates)
    integers = [i for i in candidates if i in whole]
    for i in integers:
        if _looks_like_ids(numeric[i], leads_fractions=i == features[0] and has_fractions):
            raise ValueError(
                f"column {names[i]!r} looks like ids: give --keep {names[i]!r} if it is, "
                f"or --feature {names[i]!r} to project it"
            )
    if aside := sorted(set(range(len(names))) - {*features, *kept}):
        notes.append(
            f"taken as ids or labels, and not projected: {some([names[i] for i in aside])}"
        )
    if integers:
        shown = some([names[i] for i in integers])
        notes.append(f"whole numbers, projected unless --keep names them: {shown}")
    return features


def _looks_like_ids(values: Array, *, leads_fractions: bool) -> bool:
    if len(values) < 3:
        return False
    distinct = len(np.unique(values)) == len(values)
    return bool((np.diff(values) == 1).all()) or (leads_fractions and distinct)


def places(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where each wanted column is. Letter case matters only where it tells two columns apart."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for i, name in enumerate(names):
        exact.setdefault(name, []).append(i)
        loose.setdefault(name.casefold(), []).append(i)
    found = {name: exact.get(name) or loose.get(name.casefold(), []) for name in wanted}
    if missing := [name for name, matches in found.items() if not matches]:
        raise ValueError(f"there is no column {some(missing)}, among {some(names)}")
    uses = Counter(matches[0] for matches in found.values())
    if repeated := [name for name, at in found.items() if len(at) > 1 or uses[at[0]] > 1]:
        raise ValueError(f"the names {some(repeated)} do not each pick one column")
    return [matches[0] for matches in found.values()]


def _saved_places(names: Sequence[str], saved: Sequence[str], notes: list[str]) -> list[int]:
    features = places(names, saved)
    if aside := sorted(set(range(len(names))) - set(features)):
        notes.append(
            f"not among the map's features, so not projected: {some([names[i] for i in aside])}"
        )
    return features


def feature_names(
    names: Sequence[str], features: Sequence[int], notes: list[str]
) -> tuple[str, ...] | None:
    """The names that a map can match later files by, if each feature has one of its own."""
    chosen = tuple(names[i] for i in features)
    counts = Counter(names)
    if repeated := [name for name in dict.fromkeys(chosen) if counts[name] > 1]:
        notes.append(
            f"the names {some(repeated)} are repeated, so features are matched by position"
        )
        return None
    return chosen


def label_places(names: Sequence[str], features: Sequence[int]) -> dict[str, int]:
    """The other columns, each under a name of its own."""
    labels: dict[str, int] = {}
    for i in sorted(set(range(len(names))) - set(features)):
        name = names[i] or "index"
        while name in labels:
            name += f"_{i + 1}"
        labels[name] = i
    return labels
