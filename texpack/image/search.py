"""RecipeSearch: tries recipes on a few of a tensor's pixels, and then confirms the best on all of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np

from ..storage import Array
from . import registration
from .frames import SourceFrame
from .normalisation import LevelFit
from .recipes import PLAIN_SAMPLINGS, TURNS, WIDE_SAMPLINGS, Choices, Recipe, fits

_SHORTLIST, _CONFIRMED, _ROUNDS, _MAX_STEPS = 30, 6, 3, 12
_EXACT = 0.005  # levels on average
_LEAST_LIKENESS = 0.5
_WORTH_AN_OPTION = 1.15  # how much nearer a recipe must come for each unusual option
_EDGE_MOVES = [(-1, 0), (1, 0), (0, -1), (0, 1), (1, -1), (-1, 1)]  # of the start and the length
_CROP_MOVES = [
    *((x, 0, width, 0) for x, width in _EDGE_MOVES),
    *((0, y, 0, height) for y, height in _EDGE_MOVES),
    *((x * step, y * step, 0, 0) for step in (1, 3) for x, y in product((-1, 0, 1), repeat=2)),
]

Form = tuple[Array, Array, Choices]  # a tensor's pixels, a sample of them, and the options for that form
Scored = tuple[LevelFit, Recipe]


def _error(scored: Scored) -> float:
    return round(scored[0].mean_error, 3)


class RecipeSearch:
    def __init__(self, forms: Sequence[Form]) -> None:
        self._forms = forms
        self._tried: dict[tuple[int, str], Scored] = {}
        self._whole: dict[tuple[int, str], LevelFit] = {}

    def nearest(self) -> Recipe:
        """The closest recipe when none fits.

        It discounts options that help only a little, which may be chance.
        """
        ranked = sorted(
            self._tried.values(), key=lambda each: each[0].mean_error * _WORTH_AN_OPTION ** each[1].oddness
        )
        telling = (
            each for _, each in ranked[:_CONFIRMED] if np.isfinite(self.on_all_pixels(each).mean_error)
        )
        return next(telling, ranked[0][1])

    def of_whole_frames(
        self, frames: Sequence[SourceFrame], samplings: Sequence[Choices] = PLAIN_SAMPLINGS
    ) -> None:
        """Search recipes that show the whole frame.

        Colours and wide filters come second, since wrong ones nearly fit once the geometry is right.
        """
        recipes = [
            Recipe(frame, pixels, sample, {"source_format": frame.format, **form, **sampling, **turn, **fit})
            for frame in frames
            for pixels, sample, form in self._forms
            for sampling, turn, fit in product(samplings, TURNS, fits(frame.size, form["size"]))
        ]
        shortlist = sorted(((each.fit(), each) for each in recipes), key=_error)[:_SHORTLIST]
        self._polish(
            self._best(variant for _, each in shortlist for variant in each.with_each_border_and_yuv())
        )

    def of_parts(self, frames: Sequence[SourceFrame]) -> None:
        """Search recipes that show a crop, or the centre after a resize of the short side."""
        planes = [_green(pixels) for pixels, _, _ in self._forms]
        shapes = list({plane.shape: number for number, plane in reversed(list(enumerate(planes)))}.values())
        views = list(product(shapes, TURNS))
        guess = registration.find(
            _green(frames[0].pixels), [_turned_back(planes[n], turn) for n, turn in views]
        )
        if guess.likeness < _LEAST_LIKENESS:
            return
        (number, turn), (left, top, right, bottom) = views[guess.view], map(round, guess.edges)
        crop = {**PLAIN_SAMPLINGS[0], **turn, "crop": (left, top, right - left, bottom - top)}
        _, start = self._best(
            variant
            for frame in frames
            for pixels, sample, form in self._forms
            if pixels.shape[:2] == planes[number].shape
            for variant in Recipe(
                frame, pixels, sample, {"source_format": frame.format, **form, **crop}
            ).with_each_border_and_yuv()
        )
        usual = [start.sampled(each) for each in (WIDE_SAMPLINGS[0], *PLAIN_SAMPLINGS[:2])]
        if centred := [variant for each in usual for variant in _by_short_side(each, guess.edges)]:
            self._polish(self._best(centred))
            if self.confirmed():
                return
        best = min((self._descend(self._best([each])) for each in usual), key=_error)
        self._polish(self._descend(self._polish(best)))

    def confirmed(self) -> list[Scored]:
        """The recipes that fit the whole tensor about equally well, likeliest first."""
        ranked = sorted(self._tried.values(), key=_error)
        hopeful = [
            each
            for fit, each in ranked
            if fit.holds and fit.mean_error <= 1.5 * ranked[0][0].mean_error + 0.02
        ]
        whole = [
            (self.on_all_pixels(each), each)
            for each in sorted(hopeful, key=lambda each: each.oddness)[:_CONFIRMED]
        ]
        least = min((fit.mean_error for fit, _ in whole if fit.holds), default=0)
        equals = [(fit, each) for fit, each in whole if fit.holds and fit.mean_error <= 1.1 * least + 0.002]
        return sorted(equals, key=lambda pair: not pair[0].is_usual)

    def on_all_pixels(self, recipe: Recipe) -> LevelFit:
        if (key := _key(recipe)) not in self._whole:
            self._whole[key] = recipe.fit(is_whole=True)
        return self._whole[key]

    def _best(self, recipes: Iterable[Recipe]) -> Scored:
        keyed = {_key(each): each for each in recipes}
        self._tried |= {key: (each.fit(), each) for key, each in keyed.items() if key not in self._tried}
        return min((self._tried[key] for key in keyed), key=_error)

    def _polish(self, best: Scored) -> Scored:
        """Change one option at a time, for as long as the fit improves."""
        for _ in range(_ROUNDS):
            before = best
            for others in (_with_each_sampling, Recipe.with_each_light, Recipe.with_each_border_and_yuv):
                if _error(best) > _EXACT:
                    best = min(best, self._best(others(best[1])), key=_error)
            if best is before:
                break
        return best

    def _descend(self, best: Scored) -> Scored:
        for _ in range(_MAX_STEPS):
            before = best
            for move in _CROP_MOVES:
                if _error(best) > _EXACT:
                    crop = np.add(best[1].options["crop"], move).tolist()
                    best = min(best, self._best([best[1].but({"crop": tuple(crop)})]), key=_error)
            if best is before:
                break
        return best


def _key(recipe: Recipe) -> tuple[int, str]:
    return id(recipe.frame), repr(sorted(recipe.options.items()))


def _with_each_sampling(recipe: Recipe) -> Iterator[Recipe]:
    return map(recipe.sampled, [*PLAIN_SAMPLINGS, *WIDE_SAMPLINGS])


def _green(pixels: Array) -> Array:
    """The green channel, which has the same index in RGB and BGR. For a YUV frame it is the luma."""
    return pixels[..., min(1, pixels.shape[2] - 1)]


def _turned_back(plane: Array, turn: Choices) -> Array:
    flipped = np.flip(plane, int(turn["flip"] == "horizontal")) if "flip" in turn else plane
    return np.rot90(flipped, turn.get("rotate", 0) // 90)


def _by_short_side(recipe: Recipe, edges: registration.Edges) -> Iterator[Recipe]:
    """Recipes that resize the short side and crop the centre, if the part is centred and undistorted."""
    source, (left, top, right, bottom) = np.array(recipe.frame.size), edges
    size = recipe.options["size"][:: -1 if recipe.options.get("rotate", 0) % 180 else 1]
    zooms = np.divide(size, (right - left, bottom - top))
    is_central = (abs(np.add((left, top), (right, bottom)) - source) * zooms < 6).all()
    if is_central and abs(zooms[0] / zooms[1] - 1) < 0.1:
        side = round(zooms.mean() * source.min())
        for length, bars in product(range(max(side - 2, 1), side + 3), ({}, {"bars": "whole"})):
            yield recipe.but({"short_side": length, **bars}, ("crop",))
