"""Columns of words or codes, with any number of values."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from .._lazy import cached_property
from .reader import Reader, Role, share_with_one_more
from .spelling import as_word, is_missing, meaning
from .table import Column

#: The distance between two codes. They are then exact in float32, and small beside the other
#: features.
CODE_STEP = 2.0**-20
#: In an ordered category, a word needs this many rows for an indicator. With fewer, its neighbours
#: say more of it than its own rows do.
_ROWS_OF_A_LEVEL = 10


def _standardised(places: list[int | None], counts: np.ndarray) -> np.ndarray | None:
    """Return `CategoryReader.levels`. A missing or an unseen word gets the mean."""
    values = np.array([*places, None], dtype=float)
    seen = values[:-1].repeat(counts)
    seen = seen[~np.isnan(seen)]
    return np.nan_to_num((values - seen.mean()) / seen.std()) if len(np.unique(seen)) > 2 else None


def count_words(column: Column) -> Counter[str | None]:
    counts: Counter[str | None] = Counter()
    for cell, count in zip(column.distinct, column.counts.tolist(), strict=True):
        counts[as_word(cell)] += count
    return counts


def number_indicators(has_own: np.ndarray) -> np.ndarray:
    """Return `CategoryReader.indicator`. An unseen word is a rare one, if there are any."""
    of_others = -1 if has_own.all() else has_own.sum()
    return np.append(np.where(has_own, has_own.cumsum() - 1, of_others), of_others)


class CategoryReader(Reader):
    """The commonest words get an indicator each, and the others share one.

    If that leaves words that cannot be told apart, the column also gives its code, and how common
    its word is. Neither needs the targets, and both take one number however many words there are.

    Parameters
    ----------
    column : Column
    most_indicators : int

    Attributes
    ----------
    words : list of str or None
        The vocabulary. The arrays have one more entry, for any other word.
    indicator : ndarray of int
        Which indicator each word sets, or -1.
    commonness : ndarray
        The standardised logarithm of each word's count. Only with a code.
    code_step : float
    levels : ndarray or None
        Each word's standardised place, if the column's type orders its words.
    """

    kind = "category"

    def __init__(self, column: Column, most_indicators: int) -> None:
        counted = count_words(column)
        order = {as_word(level): place for place, level in enumerate(column.levels)}
        counted.update(dict.fromkeys(order, 0))
        self.words = sorted(counted, key=lambda word: (meaning(word), word or ""))
        counts = np.array([counted[word] for word in self.words])
        n_unknown = int((counts == 1).sum()) + counted[None]
        self.usual_unknown = share_with_one_more(min(n_unknown, len(column)), len(column))

        has_own = counts >= (_ROWS_OF_A_LEVEL if order else 2)
        has_own |= (counts > 1) & np.array([word not in order for word in self.words])
        if has_own.sum() + (not has_own.all()) > most_indicators:
            has_own[np.argsort(-counts, kind="stable")[most_indicators - 1 :]] = False
        self.indicator = number_indicators(has_own)
        n_indicators = self.indicator.max() + 1
        self.roles = [Role.INDICATOR.value] * (n_indicators if n_indicators > 1 else 0)

        if (counts[~has_own] > 1).any():
            logs = np.log(np.append(counts, 1).clip(1))
            mean = np.average(logs[:-1], weights=counts)
            deviation = np.average((logs[:-1] - mean) ** 2, weights=counts) ** 0.5
            self.commonness = (logs - mean) / max(deviation, 1.0)
            self.code_step = CODE_STEP
            self.roles += [Role.VALUE.value, Role.CODE.value]

        self.levels = _standardised([order.get(word) for word in self.words], counts)
        self.roles += [Role.VALUE.value] * (self.levels is not None)

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {word: place for place, word in enumerate(self.words)}

    @cached_property
    def _by_meaning(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, word in enumerate(self.words):
            places[meaning(word)].append(place)
        return dict(places)

    def _readings(self, cell: Hashable) -> list[int]:
        """Return the words that a cell may be, the likeliest first. A number has lost its zeros."""
        if (cell is None or isinstance(cell, str)) and cell in self._places:
            return [self._places[cell]]
        word = as_word(cell)
        alike = self._by_meaning.get(meaning(word), [])
        if word not in self._places:
            return alike[:1] if is_missing(word) and None in self._places else alike
        own = self._places[word]
        others = [
            each for each in alike if each != own and (self.words[each] or "").startswith("0")
        ]
        return [own] if isinstance(cell, str) else [own, *others]

    def place(self, cell: Hashable) -> int:
        """Return where a cell's word is in the vocabulary, or else the vocabulary's length."""
        return next(iter(self._readings(cell)), len(self.words))

    def read(self, column: Column) -> np.ndarray:
        return column.map(self.place, np.intp)

    def tidy(self, column: Column, values: np.ndarray) -> np.ndarray:
        is_unseen = values == len(self.words)
        return np.where(is_unseen, column.map(as_word), np.array([*self.words, None])[values])

    def features(self, places: np.ndarray) -> np.ndarray:
        indicators = self.indicator[places, None] == np.arange(self.roles.count(Role.INDICATOR))
        parts = [indicators.astype(float)]
        if Role.CODE in self.roles:
            parts += [self.commonness[places, None], places[:, None] * self.code_step]
        if self.levels is not None:
            parts.append(self.levels[places, None])
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def suffixes(self) -> list[str]:
        owners = dict(zip(self.indicator.tolist(), [*self.words, ""], strict=True))
        own = {i: "__missing" if word is None else f"={word}" for i, word in owners.items()}
        own[self.indicator[-1]] = "__other"
        found = [own[i] for i in range(self.roles.count(Role.INDICATOR))]
        found += ["__commonness", "__code"] * (Role.CODE in self.roles)
        return found + ["__level"] * (self.levels is not None)

    def warnings(self, column: Column, values: np.ndarray) -> Iterator[str]:
        readings = list(map(self._readings, column.distinct))
        for cell, places in zip(column.distinct, readings, strict=True):
            if len(places) > 1:
                first, second = (self.words[place] for place in places[:2])
                yield (
                    f"{column} holds {cell!r}, which is read as {first!r} but may mean {second!r}: "
                    "training had both. Write it as it was written then."
                )
                break
        unseen = [
            cell for cell, places in zip(column.distinct, readings, strict=True) if not places
        ]
        if len(unseen) != 1 or unseen == [None]:  # one new word is normal
            is_unknown = [not places or self.words[places[0]] is None for places in readings]
            yield from self._of_lost_values(column, np.array(is_unknown, dtype=bool)[column.index])

    def warnings_of_training(self, column: Column, values: np.ndarray) -> Iterator[str]:
        alike = next((places for places in self._by_meaning.values() if len(places) > 1), None)
        if alike and not column.is_categorical:
            first, second = (self.words[place] for place in alike[:2])
            yield (
                f"{column} holds both {first!r} and {second!r}, which are kept apart. If they mean "
                "the same, spell them alike. If not, give the column a categorical type."
            )
