"""Which item or ratio a label stands for. The words themselves are in vocabulary.toml."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from nonself.checks.errors import InputError
from nonself.data.columns import fold
from nonself.distress.statements.formulas import FORMULAS, PREVIOUS, SUMS
from nonself.distress.statements.items import FIRM, ITEMS, ROLES, VOCABULARY, words
from nonself.distress.statements.wording.headings import without_measure

OTHER = "other"  # in a mapping: take this column for no item

_TAXONOMY = re.compile(r"^(?:us-?gaap|ifrs(?:-full)?|dei|uk-\w+|core)[:_]", re.IGNORECASE)
_REMARK = re.compile(
    r"[(\[](?:net|expense|x|times|\w|notes? [\w ,]+|(?:includ|exclu|less |net of |of which|=).*)"
    r"[)\]]|[ ,]+notes? \d+$|^(?:less|add|[a-z]|[ivx]+|\d\d?)[:.)] "
)
_LAST_YEAR = r"(?:prev|previous|prior|last|lag|lagged)(?: year)?|t 1|py"
_EARLIER = re.compile(rf"(?:{_LAST_YEAR}) (.+)|(.+?) (?:{_LAST_YEAR})")
_LOSS = re.compile(r"\b(?:loss(?:es)?|deficit|deficiency)\b|^net current liabilities$")
_GAIN = re.compile(r"\b(?:income(?! tax)|earnings?|profits?|p to l|equity|surplus|funds)\b")
_TOTALS = (
    *("total_assets", "current_assets", "non_current_assets", "sales", "cost_of_sales"),
    *("total_liabilities", "current_liabilities", "non_current_liabilities"),
)
_LONGEST_NAME = 250
_FEWEST_CODES = 3
RANKS = 1_000  # no vocabulary rank reaches this, so adding it puts a line after all the others


class LabelMeaning(NamedTuple):
    """The figure that a label stands for.

    Attributes
    ----------
    rank : lower for the figure's better names, and below 0 if the user said so
    is_weak : whether the label may as well mean something else
    is_owners : whether it is equity that usually leaves the minority interest out
    is_loss : whether it speaks only of a loss, so that a positive amount may be one
    is_net : whether it has the word "net"
    """

    figure: str
    rank: int
    is_weak: bool = False
    is_owners: bool = False
    is_loss: bool = False
    is_net: bool = False


@lru_cache(maxsize=1 << 15)  # each batch of a wide table asks again
def plain(name: str) -> str:
    """A label as lower-case words, without its unit, remarks and punctuation."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _TAXONOMY.sub("", name.strip()))
    text = _REMARK.sub(" ", without_measure(fold(text)))
    text = re.sub("['\u2019]", "", text).replace("&", " and ").replace("%", " percent ")
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"/ *$", "", text).replace("/", " to ")))


def _key(text: str) -> str:
    return text.replace(" ", "").replace("total", "")


@cache
def _rewrites() -> list[tuple[re.Pattern[str], str]]:
    return [(re.compile(pattern), word) for pattern, word in VOCABULARY["rewrites"]]


def _rewritten(text: str) -> str:
    for pattern, word in _rewrites():
        text = pattern.sub(word, text)
    return " ".join(text.split())


def listed_names(text: str) -> list[str]:
    """The names in one entry of the vocabulary."""
    return [" ".join(name.split()) for name in text.split(",") if name.strip()]


def spellings() -> Iterator[tuple[str, str, LabelMeaning]]:
    """Each entry of the vocabulary: whether it is a name, a pattern or a code, and its meaning."""
    ratios = {name: {"names": one.spellings} for name, one in FORMULAS.items() if name not in SUMS}
    for figure, entry in (VOCABULARY["roles"] | VOCABULARY["items"] | ratios).items():
        names, own = listed_names(entry.get("names", "")), figure.replace("_", " ")
        groups = [
            ("name", [own] * (own not in names) + names, {}),
            ("pattern", entry.get("patterns", []), {}),
            ("code", listed_names(entry.get("codes", "")), {}),
            ("name", listed_names(entry.get("owners", "")), {"is_owners": True}),
            ("pattern", entry.get("owners_patterns", []), {"is_owners": True}),
            ("code", listed_names(entry.get("owners_codes", "")), {"is_owners": True}),
            ("name", listed_names(entry.get("weak", "")), {"is_weak": True}),
        ]
        ranked = ((kind, text, flags) for kind, texts, flags in groups for text in texts)
        for rank, (kind, text, flags) in enumerate(ranked):
            yield kind, text, LabelMeaning(figure, rank, **flags)


class _Index:
    def __init__(self) -> None:
        self.exact: dict[str, LabelMeaning] = {}
        self.rewritten: dict[str, LabelMeaning] = {}
        self.codes: dict[str, LabelMeaning] = {}
        self.patterns: list[tuple[re.Pattern[str], LabelMeaning]] = []
        self.never = set(listed_names(VOCABULARY["never"]))
        for kind, text, meaning in spellings():
            if kind == "pattern":
                self.patterns.append((re.compile(text), meaning))
            elif kind == "code":
                self.codes |= {text: meaning, f"{text}q": meaning}  # "q" is the quarterly file's
            else:
                self.exact.setdefault(_key(text), meaning)
                if meaning.figure in ITEMS:
                    self.rewritten.setdefault(_key(_rewritten(text)), meaning)
        self.quotients = {one.needs: n for n, one in FORMULAS.items() if one.compute is np.divide}

    def named(self, text: str) -> LabelMeaning | None:
        if text in self.never:
            return None
        if found := self.exact.get(_key(text)) or (" to " in text and self.quotient(text)):
            return found
        short = _rewritten(text)
        return self.rewritten.get(_key(short)) or self.rewritten.get(
            _key(short.removesuffix(" net"))
        )

    def quotient(self, text: str) -> LabelMeaning | None:
        halves = text.removesuffix(" ratio").split(" to " if " to " in text else " ")
        if len(halves) != 2:
            return None
        name = self.quotients.get(tuple((self.named(half) or ("",))[0] for half in halves))
        return LabelMeaning(name, RANKS - 1) if name else None

    def described(self, text: str) -> LabelMeaning | None:
        if re.search(r"\b(?:percent|growth|margin|ratio|per share)\b|(?<=liabilities) to ", text):
            return None
        short = _rewritten(text)
        return next((one for pattern, one in self.patterns if pattern.fullmatch(short)), None)


_index = cache(_Index)


@lru_cache(maxsize=1 << 15)
def recognise(name: str) -> LabelMeaning | None:
    """What `name` stands for, wherever it is found."""
    if len(name) > _LONGEST_NAME or not (text := plain(name)):
        return None
    index = _index()
    found = index.named(text) or index.quotient(text) or index.described(text)
    if not found and (earlier := _EARLIER.fullmatch(text)):
        found = index.named(earlier[1] or earlier[2])
        is_figure = found and found.figure not in ROLES
        found = found._replace(figure=PREVIOUS + found.figure) if found and is_figure else None
    if not found:
        return None
    # "Total revenue" comes before "Net sales", and "Total liabilities" before "Liabilities".
    is_part = found.figure in _TOTALS and "total" not in text
    return found._replace(
        rank=found.rank + is_part * RANKS // 2,
        is_loss=bool(_LOSS.search(text)) and not _GAIN.search(text),
        is_net="net" in text.split(),
    )


class Glossary:
    """The meanings of one source's labels, with what the user says of them.

    `mapping` pairs labels with figures, either way round. So does a model's `learned` mapping,
    which counts for less, and whose labels may be absent.
    """

    def __init__(
        self, mapping: Mapping[str, str] | None, learned: Mapping[str, str] | None = None
    ) -> None:
        own, kept = ([(str(a), str(b)) for a, b in (m or {}).items()] for m in (mapping, learned))
        self._pairs, self._unseen = own + kept, dict.fromkeys(own)

    def meanings(self, labels: Iterable[str]) -> dict[str, LabelMeaning]:
        """The meaning of each label that has one, among the `labels` of one table."""
        folded = {label: fold(label) for label in labels}
        found = {label: meaning for label in folded if (meaning := recognise(label))}
        codes = _index().codes
        coded = {label: codes[key] for label, key in folded.items() if key in codes}
        if len(coded) >= _FEWEST_CODES:
            found = coded | found
        told = self._told(set(folded.values()))
        for label, key in folded.items():
            if key in told:
                figure, rank = told[key]
                own = found.pop(label, None)
                if figure != OTHER:
                    own = own if own and own.figure == figure else LabelMeaning(figure, rank)
                    found[label] = own._replace(rank=rank, is_weak=False)
        return found

    def _told(self, present: set[str]) -> dict[str, tuple[str, int]]:
        told: dict[str, tuple[str, int]] = {}
        for rank, pair in enumerate(self._pairs, -len(self._pairs)):
            label, figure = pair
            # Between two known names, the one that is spelled as an item is the item.
            is_turned = recognise(label) and (_is_own_name(label) or not recognise(figure))
            if fold(label) not in present and fold(figure) in present and is_turned:
                label, figure = figure, label
            if fold(label) in present:
                self._unseen.pop(pair, None)
                meant = OTHER if fold(figure) == OTHER else _meant(figure)
                told.setdefault(fold(label), (meant, rank))
        return told

    def require_all_seen(self) -> None:
        for label, _ in self._unseen:
            raise InputError(f"The mapping names {label!r}, which the table does not have.")

    def firm_labels(self) -> list[str]:
        """The names under which a firm's column may come, which must keep its leading zeros."""
        usual = [text for _, text, meaning in spellings() if meaning.figure == FIRM]
        mapped = [name for pair in self._pairs if FIRM in pair for name in pair]
        return [name.replace(" ", gap) for name in usual for gap in (" ", "_", "")] + mapped


def _is_own_name(name: str) -> bool:
    return (found := recognise(name)) is not None and _key(plain(name)) == _key(plain(found.figure))


def closest(label: str, most: int, cutoff: float) -> list[str]:
    """The items and ratios whose names look like `label`."""
    names = {fold(words(name)): words(name) for name in (*ROLES, *ITEMS, *FORMULAS)}
    return [names[name] for name in difflib.get_close_matches(fold(label), names, most, cutoff)]


def _meant(figure: str) -> str:
    if found := recognise(figure):
        return found.figure
    close = closest(figure, 3, 0.5)
    hint = f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
    raise InputError(f"{figure!r} is not an item or a ratio that nonself knows.{hint}")
