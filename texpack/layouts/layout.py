"""Layout: a rule for storing tensors in textures, held as data."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import gcd, prod
from typing import Any, Literal, NamedTuple

from ..errors import RankError
from .blocks.formats import BlockFormat
from .blocks.places import byte_count
from .extents import ExtentRule, as_written
from .parser import parse
from .pattern import Pattern
from .shapes import MAX_RANK, Shape
from .strides import Striding

TextureKind = Literal["2d", "array", "3d", "buffer"]
ANY_RANK = range(MAX_RANK + 1)
PLAIN_BUFFER = "a... -> a |"

# How far a layout's definition can be trusted.
OWN = "defined by texpack"
USER = "defined by the user"
RAN_ENGINE = "checked against the running engine"
RAN_CONVERTER = "checked against the engine's host converter"
RAN_DRIVER = "checked against a running driver"
RAN_SHADERS = "read from source; its shader functions were run outside the engine"
READ_SOURCE = "read from source only"
BY_GGUF = "defined by the package gguf"


class Alignment(NamedTuple):
    """Each run along `axis` is filled up to a multiple of `bytes`, whatever the texel type."""

    axis: str
    bytes: int
    ranks: range = ANY_RANK

    def applied(self, pattern: Pattern, shape: Shape, itemsize: int) -> Pattern:
        place = pattern.group_terms[pattern.groups.index((pattern.axes.index(self.axis),))][0]
        step = itemsize * prod(pattern.arrange(shape).term_sizes[place + 1 :])
        if len(shape) not in self.ranks or (count := self.bytes // gcd(self.bytes, step)) == 1:
            return pattern
        axes, _, fields = pattern.text.partition("->")
        return parse(f"{axes}->" + re.sub(rf"\b{self.axis}\b", rf"\g<0>/{count} \g<0>%{count}", fields))


@dataclass(frozen=True, repr=False)
class Layout:
    """A way to store tensors in a texture or a buffer. Get one from `texpack.layout`.

    Attributes:
        name: As `texpack layouts` lists it.
        options: Pairs of name and value, for those that differ from the default.
        pattern: The pattern for the highest rank, before any alignment.
        kind: "2d", "array", "3d" or "buffer".
        gaps_are_spare: Whether unused lanes inside the stream may hold anything.
        evidence: What it was checked against.

    >>> tp.layout("packed").pattern
    'b... r c -> | b r/2 | c/2 | r%2 c%2'
    """

    name: str
    options: tuple[tuple[str, Any], ...]
    pattern: str
    kind: TextureKind
    gaps_are_spare: bool
    patterns: Mapping[int, Pattern] = field(compare=False)  # by rank
    extent: ExtentRule = field(compare=False)
    evidence: str = field(compare=False)
    is_download: bool = field(compare=False)  # the engine hands out its values alone, without the tail
    slices_into: str | None = field(compare=False)  # the layout that the engine's own rank-4 slice gives
    alignment: Alignment | None = field(compare=False)
    texel_is_words: bool = field(compare=False)  # A shader sees four int8 texels as one of int32.
    # Either changes where the elements of a plain buffer lie.
    blocks: BlockFormat | None = field(default=None, kw_only=True)
    view: Striding | None = field(default=None, kw_only=True)

    @property
    def axes(self) -> tuple[str, ...]:
        """The names of the tensor's axes, at the highest rank."""
        return parse(self.pattern).axes

    @property
    def ranks(self) -> tuple[int, ...]:
        return tuple(sorted(self.patterns))

    def describe_ranks(self) -> str:
        """The ranks that it takes, in words."""
        low, high = self.ranks[0], self.ranks[-1]
        return str(low) if low == high else f"{low} to {high}"

    def pattern_for(self, shape: Shape) -> Pattern:
        """The parsed pattern that holds such a tensor.

        Args:
            shape: The sizes of a tensor, whose rank the layout must take.
        """
        if len(shape) not in self.patterns:
            raise RankError(
                f"Shape {shape} has rank {len(shape)}, but layout {self} takes rank {self.describe_ranks()} "
                f"({' '.join(self.axes)}).",
                "Reshape the tensor or name another layout.",
            )
        return self.patterns[len(shape)]

    def buffer_length(self, shape: Shape) -> int | None:
        """Of a view in elements, or of blocks in bytes. None where the pattern tells it.

        Args:
            shape: The sizes of a tensor.
        """
        if self.blocks:
            return byte_count(self.blocks, shape)
        return self.view.length(shape) if self.view else None

    def __str__(self) -> str:
        """The text that `texpack.layout` reads back."""
        options = ",".join(f"{name}={value!r}" for name, value in self.options).replace(" ", "")
        return f"{self.name}({options})" if options else self.name

    def __repr__(self) -> str:
        return f"<Layout {self}>"


def declare(
    patterns: str | Mapping[int, str],
    evidence: str,
    *,
    ranks: Iterable[int] = ANY_RANK,
    extent: ExtentRule | None = None,
    is_3d: bool = False,
    gaps_are_spare: bool = False,
    is_download: bool = False,
    slices_into: str | None = None,
    alignment: Alignment | None = None,
    texel_is_words: bool = False,
) -> Layout:
    """A layout from one pattern, or from one for each rank. The registry gives it its name."""
    texts = dict.fromkeys(ranks, patterns) if isinstance(patterns, str) else patterns
    parsed = {rank: parse(text) for rank, text in texts.items()}
    highest = parsed[max(parsed)]
    layered: TextureKind = "3d" if is_3d else "array"
    return Layout(
        name=highest.text,
        options=(),
        pattern=highest.text,
        patterns=parsed,
        kind="buffer" if highest.is_buffer else layered if highest.fields[0] else "2d",
        extent=extent or as_written,
        gaps_are_spare=gaps_are_spare or alignment is not None,
        evidence=evidence,
        is_download=is_download,
        slices_into=slices_into,
        alignment=alignment,
        texel_is_words=texel_is_words,
    )


def of_blocks(blocks: BlockFormat, evidence: str) -> Layout:
    return replace(declare(PLAIN_BUFFER, evidence, ranks=ANY_RANK[1:]), blocks=blocks)
