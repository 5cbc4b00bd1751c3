"""Tells a table's features from its ids and labels."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..._support.checks import some
from ...data import Array
from ..reading import Reading
from .lists import Lists

SAMPLE_ROWS = 100
# A column of lists is clearly the vectors if it outnumbers the other numeric columns this much.
_CLEARLY_WIDER = 4

_LABEL_NAME = re.compile(
    r"(?i:id|idx|index|row|key|label|class|target|unnamed: \d+|__index_level_\d+__)"
)
# These are ids only if they hold whole numbers: "user_id", "userId", "label_2", or no name.
_ID_NAME = re.compile(r"(?i:.*[\W_]id|(id|label)[\W_].*)|.*[a-z]I[dD]|")


class Sample(NamedTuple):
    """What the first rows show. Both mappings go by a column's place."""

    names: Sequence[str]
    numeric: Mapping[int, Array]
    lists: Mapping[int, Lists]
    has_header: bool = True


def choose_list(sample: Sample, reading: Reading) -> int | None:
    """The place of the column that holds whole vectors, if one does."""
    names = sample.names
    if reading.column:
        chosen = places(names, reading.column)
        return chosen[0] if len(chosen) == 1 and chosen[0] in sample.lists else None
    if reading.feature or (reading.names and set(reading.names) <= set(names)):
        return None
    kept = set(places(names, reading.keep))
    rivals = {i: _is_whole(values) for i, values in sample.numeric.items() if i not in kept}
    rivals = {i: whole for i, whole in rivals.items() if not (whole and _is_id_name(names[i]))}
    found, doubtful = [], []
    for i in sorted(sample.lists.keys() - kept):
        lists = sample.lists[i]
        others = sum(lists.is_whole or not whole for whole in rivals.values())
        if lists.is_plain or lists.width >= _CLEARLY_WIDER * others:
            found.append(i)
        elif lists.width >= others:
            doubtful.append(i)
    if len(found) > 1:
        raise ValueError(f"choose the vectors with column= among {some([names[i] for i in found])}")
    if doubtful and not found:
        name = names[doubtful[0]]
        raise ValueError(
            f"column {name!r} may hold the vectors: "
            f"give column={name!r} if so, or else keep={name!r}"
        )
    return found[0] if found else None


def choose_features(sample: Sample, reading: Reading, notes: list[str]) -> list[int]:
    """The places of the features, where each has a column of its own."""
    names, saved = sample.names, reading.names if sample.has_header else None
    if reading.column:
        chosen = places(names, reading.column)
        return [chosen[i] for i in places([names[i] for i in chosen], saved)] if saved else chosen
    kept, wanted = set(places(names, reading.keep)), set(places(names, reading.feature))
    if saved:
        features = places(names, saved)
    else:
        whole = {i: _is_whole(v) for i, v in sample.numeric.items() if i not in kept | wanted}
        found = [i for i in whole if not (whole[i] and _is_id_name(names[i]))]
        if not (features := sorted({*found, *wanted})):
            raise ValueError(f"none of the columns {some(names)} holds features")
        for i in found:
            leads_fractions = i == features[0] and not all(whole[j] for j in found)
            if _LABEL_NAME.fullmatch(names[i]) or (
                whole[i] and _looks_like_ids(sample.numeric[i], leads_fractions)
            ):
                raise ValueError(
                    f"column {names[i]!r} looks like ids or labels: give keep={names[i]!r} if it "
                    f"is, or feature={names[i]!r} to project it"
                )
        if integers := [names[i] for i in found if whole[i]]:
            notes.append(f"whole numbers, projected unless keep= names them: {some(integers)}")
    if aside := [names[i] for i in sorted(set(range(len(names))) - {*features, *kept})]:
        reason = "not among the map's features" if saved else "taken as ids or labels"
        notes.append(f"{reason}, and not projected: {some(aside)}")
    return features


def _is_whole(values: Array) -> bool:
    return not any(value % 1 > 0 for value in map(float, values))


def _is_id_name(name: str) -> bool:
    return bool(_LABEL_NAME.fullmatch(name) or _ID_NAME.fullmatch(name))


def _looks_like_ids(values: Array, leads_fractions: bool) -> bool:
    values = values[~np.isnan(values)]
    distinct = len(np.unique(values)) == len(values)
    return len(values) > 2 and (
        bool((np.diff(values) == 1).all()) or (leads_fractions and distinct)
    )


def places(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where each wanted column is. Letter case matters only where it tells two columns apart."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for i, name in enumerate(names):
        exact.setdefault(name, []).append(i)
        loose.setdefault(_loosely(name), []).append(i)
    found = {name: exact.get(name) or loose.get(_loosely(name), []) for name in wanted}
    if missing := [name for name, matches in found.items() if not matches]:
        raise ValueError(f"there is no column {some(missing)}, among {some(names)}")
    uses = Counter(matches[0] for matches in found.values())
    if repeated := [name for name, at in found.items() if len(at) > 1 or uses[at[0]] > 1]:
        raise ValueError(f"the names {some(repeated)} do not each pick one column")
    return [matches[0] for matches in found.values()]


def _loosely(name: str) -> str:
    return name.casefold().removeprefix("# ")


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
