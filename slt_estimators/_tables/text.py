"""Columns of free text, as the leading directions of their TF-IDF vectors."""

from __future__ import annotations

import re
import zlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from unicodedata import category

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from .._lazy import cached_property
from .._runtime.stop import stoppable
from .._typing import Rows
from .reader import Reader, Role, share_with_one_more
from .spelling import as_word, fold, is_missing
from .table import Column

#: A token is a word, or one character of a script that has no spaces, or an emoji.
_SINGLE = r"\u3040-\u30ff\u3400-\u9fff\u2600-\u27bf\U0001f300-\U0001faff"
#: The blocks whose combining marks, such as vowel signs, belong to a word. Thai, Lao, Burmese and
#: Khmer are not among them: they have no spaces, so their marks are the only cuts to be had.
_BLOCKS_WITH_MARKS = (range(0x300, 0xE00), range(0x1AB0, 0x1E00))
_MARKS = "".join(
    chr(code) for block in _BLOCKS_WITH_MARKS for code in block if category(chr(code))[0] == "M"
)
#: The features of one column of text. Each gets a scale of its own, and a batch cannot settle many
#: more.
_N_DIRECTIONS = 32
#: The size of the vocabulary. Rarer tokens hardly move the directions, and would only enlarge a
#: saved model.
_MOST_TOKENS = 4000
#: The directions are found from at most this many distinct texts.
_MOST_TEXTS = 10_000
#: Below this share of the first, a singular value is rounding.
_ROUNDING = 1e-8


@cache
def _token_pattern(marks: str) -> re.Pattern[str]:
    letter = rf"[^\W{_SINGLE}]"
    rest = rf"(?:{letter}|[{marks}])" if marks else letter
    return re.compile(rf"[{_SINGLE}]|{letter}{rest}*")


def tokens_of(cell: Hashable, marks: str = _MARKS) -> list[str]:
    return [] if is_missing(cell) else _token_pattern(marks).findall(fold(str(cell)))


def _checksum(tokens: list[str]) -> float:
    data = " ".join(tokens).encode()
    return float(zlib.crc32(data) + (zlib.adler32(data) % 2**20 << 32))


class TextReader(Reader):
    """Latent semantic analysis (Deerwester and others, 1990).

    Attributes
    ----------
    marks : str
        The combining marks that do not end a word.
    tokens : list of str
    idf : ndarray of shape (n_tokens,)
    directions : ndarray of shape (n_tokens, n_features)
    centre : ndarray of shape (n_features,)
    """

    kind = "text"

    def __init__(self, column: Column) -> None:
        self.marks = _MARKS
        texts = sorted(map(tokens_of, stoppable(column.distinct)), key=_checksum)[:_MOST_TEXTS]
        counts = Counter(token for text in texts for token in set(text))
        useful = [token for token, count in counts.items() if 1 < count < len(texts)]
        self.tokens = sorted(useful, key=lambda token: (-counts[token], token))[:_MOST_TOKENS]
        self.idf = 1 + np.log(len(texts) / np.array([counts[token] for token in self.tokens]))
        self.roles = []
        if not self.tokens:
            return
        vectors = self._tf_idf(texts)
        _, sizes, directions = randomized_svd(vectors, _N_DIRECTIONS, random_state=0)
        directions = directions[sizes > _ROUNDING * sizes[0]].T
        coordinates = vectors @ directions
        self.directions = directions / (coordinates.std(axis=0).max() or 1.0)
        self.centre = (vectors @ self.directions).mean(axis=0)
        self.roles = [Role.COORDINATE.value] * len(self.centre)
        self.usual_unknown = share_with_one_more(_is_unknown(self.read(column)).sum(), len(column))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {token: place for place, token in enumerate(self.tokens)}

    def _tf_idf(self, texts: Iterable[list[str]]) -> sp.csr_array:
        places = [[self._places[each] for each in text if each in self._places] for text in texts]
        starts = np.cumsum([0, *map(len, places)])
        flat = np.array([place for text in places for place in text], dtype=np.intp)
        counts = sp.csr_array((np.ones(len(flat)), flat, starts), (len(places), len(self.tokens)))
        counts.sum_duplicates()
        counts.data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        return normalize(counts) if places else counts

    def read(self, column: Column) -> sp.csr_array:
        """Return the TF-IDF vectors, which are far smaller than the features of a long column."""
        texts = (tokens_of(as_word(cell), self.marks) for cell in stoppable(column.distinct))
        return self._tf_idf(texts)[column.index]

    def tidy(self, column: Column, values: Rows) -> np.ndarray:
        return column.map(as_word)

    def codes(self, column: Column, values: Rows) -> np.ndarray:
        return column.map(lambda cell: _checksum(tokens_of(as_word(cell), self.marks)), float)

    def features(self, values: Rows) -> np.ndarray:
        return values @ self.directions - self.centre

    def warnings(self, column: Column, values: Rows) -> Iterator[str]:
        return self._of_lost_values(column, _is_unknown(values))


def _is_unknown(vectors: sp.csr_array) -> np.ndarray:
    """Mark the texts that have no token of the vocabulary."""
    return np.diff(vectors.indptr) == 0
