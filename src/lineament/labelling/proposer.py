"""What a model says of an image: its objects, how they answer a correction, and how much they need one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lineament.fit import Fit
from lineament.labelling.documents import Mark, Object, Rectangle
from lineament.shapes.boxes import size_of
from lineament.storage.images import Picture

if TYPE_CHECKING:
    from lineament.model import Model

ELSEWHERE = 0.25
"""A point that is moved further than this, in object sizes, suggests that the whole object was misplaced."""
SAME_OBJECT = 0.2
"""Two shapes whose points are on average this near, in object sizes, are of one object."""
MIRROR_AXES = 8
"""Mirror images about so many axes are an eighth of a turn apart, which a fit can bridge."""
DRAWS, MOST_DRAWN = 256, 200
"""An object's risk is the share of so many draws of the errors, of at most so many points, with one too large."""


class Outlook(NamedTuple):
    """An image as it would be shown."""

    objects: list[Object]
    worst: float
    """How far off its worst point may be, in object sizes. 1 if no object is found."""
    risk: float
    """The probability that it needs a correction."""


@dataclass(frozen=True)
class Proposer:
    model: "Model"
    ids: Sequence[str]
    """The scheme's point for each of the model's."""
    tolerance: float
    several: bool = False
    """Whether images hold more than one object."""

    def outlook(self, picture: Picture, objects: Sequence[Object] = ()) -> Outlook:
        """Proposals for an image or, if it has objects already, those with the model's doubts about them."""
        if objects:
            parts = [self._review(picture, each) for each in objects]
        else:
            # `find` seeks only what training showed, which is little at first. `fit` tries every side and turn.
            fits = (self.several and self.model.find(picture)) or [self.model.fit(picture)]
            parts = [self._proposal(fit, Object()) for fit in fits if fit.found] or [Outlook([], 1.0, 1.0)]
        risk = 1 - float(np.prod([1 - part.risk for part in parts]))
        return Outlook([each for part in parts for each in part.objects], max(part.worst for part in parts), risk)

    def follow(self, picture: Picture, each: Object) -> Object:
        """The object with its placed points where they are, and the others fitted again, or for the first time."""
        fit = self._refit(picture, each)
        return self._marked(fit, each) if fit else each

    def in_box(self, picture: Picture, box: Rectangle) -> Object:
        return self._marked(self.model.fit(picture, box), Object())

    def flipped(self, picture: Picture, each: Object) -> Object:
        """The object as its mirror image, about whichever axis suits the picture."""
        points = each.points(self.ids)
        if not size_of(points) > 0:
            return each
        points = self._starts(points)[0]
        centred = points - points.mean(0)
        angles = np.arange(MIRROR_AXES) * np.pi / MIRROR_AXES
        axes = np.c_[np.cos(angles), np.sin(angles)] @ np.linalg.eigh(centred.T @ centred)[1].T
        starts = [points - 2 * np.outer(centred @ axis, axis) for axis in axes]
        pins = each.points(self.ids, held=True)
        if size_of(pins) > 0:
            starts = self._starts(pins, [not each.mirrored])
        return self._marked(self._likeliest(picture, starts, pins), each)

    def others(self, picture: Picture, objects: Sequence[Object]) -> list[Object]:
        """The objects that a search of every side and turn finds, beside these."""
        known = [each.points(self.ids) for each in objects]
        fits = self.model.find(picture, everywhere=True)
        return [self._marked(fit, Object()) for fit in fits if not any(_coincide(fit.points, old) for old in known)]

    def _refit(self, picture: Picture, each: Object) -> Fit | None:
        points, pins = each.points(self.ids), each.points(self.ids, held=True)
        if not size_of(points) > 0:
            return None
        starts, is_pinned = self._starts(points), np.isfinite(pins[:, 0])
        free = np.where(is_pinned[:, None], np.nan, points)
        if is_pinned.any() and size_of(free) > 0:
            unpinned = self._starts(free)[0]
            moves = (pins - unpinned)[is_pinned]
            if np.linalg.norm(moves, axis=1).max() > ELSEWHERE * size_of(unpinned):
                starts += self._starts(pins) if size_of(pins) > 0 else [unpinned + moves.mean(0)]
        return self._likeliest(picture, starts, pins)

    def _likeliest(self, picture: Picture, starts: Iterable[np.ndarray], pins: np.ndarray) -> Fit:
        held = {index: pin for index, pin in enumerate(pins) if np.isfinite(pin[0])}
        fits = (self.model.fit(picture, start=start, pins=held) for start in starts)
        return max(fits, key=lambda fit: (fit.confidence, -fit.radii.mean()))

    @property
    def sides(self) -> list[bool]:
        """What `mirrored` may be. A symmetric object has no side."""
        return [False] if self.model.record.mirrored else [False, True]

    def _sides_of(self, points: np.ndarray) -> list[bool]:
        """The sides that the known points allow. Two points, or some in a line, leave it to the picture."""
        from lineament.shapes.sides import UNCLEAR, handedness  # it loads Numba, which the page opens without

        sign = float(handedness(points, self.model.shape_model.mean)) if len(self.sides) > 1 else 1
        return self.sides if abs(sign) < UNCLEAR else [sign < 0]

    def _starts(self, points: np.ndarray, sides: Sequence[bool] = ()) -> list[np.ndarray]:
        """Whole shapes with these known points: one for each of the sides, or of those that they allow."""
        flips = [(-1 if mirrored else 1, 1) for mirrored in sides or self._sides_of(points)]
        is_whole = not np.isnan(points).any()
        return [points] if is_whole else [self.model.shape_model.complete(points[None] * f)[0] * f for f in flips]

    def _marked(self, fit: Fit, each: Object) -> Object:
        """The object with the fit's points for those that are free."""
        marks = dict(each.marks)
        columns = fit.points.round(3), fit.covariance.reshape(-1, 4).round(4), self._doubts(fit).round(4)
        for id, at, (xx, xy, _, yy), doubt in zip(self.ids, *(column.tolist() for column in columns), strict=True):
            old = marks.get(id)
            if not old or not (old.placed or old.missing):
                marks[id] = Mark(at=at, hidden=bool(old and old.hidden), covariance=(xx, xy, yy), doubt=doubt)
        verdicts = {"mirrored": fit.mirrored, "confidence": round(fit.confidence, 3)}
        return each.model_copy(update={"marks": marks, **verdicts})

    def _doubts(self, fit: Fit) -> np.ndarray:
        return 1 - fit.within(self.tolerance * float(size_of(fit.points)))

    def _proposal(self, fit: Fit, each: Object) -> Outlook:
        worst = float(fit.radii.max() / size_of(fit.points))
        return Outlook([self._marked(fit, each)], worst, risk_of(self._doubts(fit), fit.joint_covariance))

    def _review(self, picture: Picture, each: Object) -> Outlook:
        """Leaves every point where it is, and adds those that the scheme has gained."""
        points = each.points(self.ids)
        if not size_of(points) > 0:
            return self._proposal(self.model.fit(picture, each.box), each) if each.box else Outlook([each], 1.0, 1.0)
        if each.checked and not each.settled.keys() >= set(self.ids) and (fit := self._refit(picture, each)):
            return self._proposal(fit, each)
        fit = self._likeliest(picture, self._starts(points), np.empty((0, 2)))
        size, marks, proposed = float(size_of(points)), dict(each.marks), self._marked(fit, Object()).marks
        distances = np.nan_to_num(np.linalg.norm(fit.points - points, axis=1))
        is_disputed = distances > np.maximum(fit.radii, self.tolerance * size)
        for id, disputed in zip(self.ids, is_disputed, strict=True):
            mark = marks.setdefault(id, proposed[id])
            doubts = {} if mark.placed else {"covariance": proposed[id].covariance, "doubt": proposed[id].doubt}
            marks[id] = mark.model_copy(
                update=doubts | ({"doubt": 1, "suggestion": proposed[id].at} if disputed else {})
            )
        reviewed = [each.model_copy(update={"marks": marks, "mirrored": fit.mirrored})]
        if each.checked:
            return Outlook(reviewed, float(distances.max() / size), float(is_disputed.any()))
        risk = 1.0 if is_disputed.any() else risk_of(self._doubts(fit), fit.joint_covariance)
        return Outlook(reviewed, float(np.hypot(distances, fit.radii).max() / size), risk)


def risk_of(doubts: np.ndarray, joint_covariance: np.ndarray) -> float:
    """The probability that any point is off, from that of each point and a Gaussian copula.

    Neighbours on an outline go wrong together, so taking them as independent would promise far too many corrections.
    """
    points = np.argsort(-doubts)[:MOST_DRAWN]
    coordinates = (2 * points[:, None] + (0, 1)).ravel()
    covariance = joint_covariance[np.ix_(coordinates, coordinates)]
    variances, axes = np.linalg.eigh(covariance)
    normal = np.random.default_rng(0).standard_normal((DRAWS, len(coordinates)))
    errors = (normal * np.sqrt(np.maximum(variances, 0)) @ axes.T).reshape(DRAWS, -1, 2)
    own = np.einsum("iaib->iab", covariance.reshape(len(points), 2, -1, 2))
    rarity = np.exp(-0.5 * np.einsum("kia,iab,kib->ki", errors, np.linalg.pinv(own), errors))  # uniform, each point's
    return max(float((rarity < doubts[points]).any(1).mean()), float(doubts.max()))


def _coincide(points: np.ndarray, other: np.ndarray) -> bool:
    distances = np.linalg.norm(points - other, axis=1)
    return bool(np.isfinite(distances).any() and np.nanmean(distances) < SAME_OBJECT * size_of(points))
