"""Finding objects: the best of an image, all of them, or the one in a box. Places and sizes are in its own pixels."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lineament.detection.detector import ALL_TURNS, Detector
from lineament.imaging.workspace import Workspace
from lineament.inference.calibration import MAX_CONFIDENCE
from lineament.inference.candidates import CandidateQueue, Scan
from lineament.inference.fitter import TRUSTED, Fitter, Hypothesis
from lineament.inference.pins import pins_log_likelihood
from lineament.shapes.belief import Belief
from lineament.shapes.boxes import Box, size_of
from lineament.shapes.overlap import are_same_object, is_among, places_beside
from lineament.shapes.placement import Placement
from lineament.shapes.sides import UNCLEAR, handedness
from lineament.stages.logistic import probability

PATIENCE, NEAR_PATIENCE = 25, 8
"""A search ends after this many candidates in a row were not objects: in a whole image, and near a box."""
FIRST_SHORT_SIDE, PROMINENT = 600, 1 / 8
"""The best object is first sought at this many pixels to the image's short side, among those of this share of it."""
STANDARD_LOG_ODDS = 4.0
"""The standard position is one place where the detector tries thousands, so it needs less evidence."""
UNSEEN_LOG_ODDS, UNSEEN_PRIOR = 1.0, -4.0
"""A side, turn or polarity that training did not show multiplies the places that are tried. So an object there needs
more presence, and must be far likelier than one that lies as usual."""
UNUSUAL_FRAMING = -6.0
"""The log prior of a place and size under which even a convincing object does not end the search."""
SURE, POOR = 2.5, 3.0
"""A fit from a box stands without the detector's opinion if it has the first log odds. It is poor if its presence is
short of convincing by the second."""
NEAR, NEAR_SIZES, NEAR_MARGIN = 0.6, (0.55, 1.7), 1.0
"""A box's object is sought within so many of its sizes, between these multiples of its size. It must have this much
more evidence than the fit from the box itself."""

AGREES, HOLD_MARGIN, HOPELESS = 6.0, 1.0, -4.0
"""A sure fit stands if its pins cost less than the first each. Else a fit that is held to them must be better by the
second, unless the free one's evidence is under the third."""

Reader = Callable[[float], Workspace]
"""Gives the image, reduced by a factor at most."""


@dataclass(frozen=True)
class Searcher:
    fitter: Fitter
    detector: Detector
    placement: Placement

    @cached_property
    def usual(self) -> list[Scan]:
        """The ways in which training showed the object."""
        return [Scan(side, False, self.detector.turns) for side in self.placement.sides]

    @cached_property
    def unseen(self) -> list[Scan]:
        """Every other side, turn and polarity. The first has the other turns of the model's own side."""
        turns = tuple(self.detector.turns[0] + turn for turn in ALL_TURNS)
        others = tuple(turn for turn in turns if np.cos(np.subtract(self.detector.turns, turn)).max() < 0.99)
        views = itertools.product((False,) if self.placement.symmetric else (False, True), (False, True))
        return [
            Scan(side, inverted, turns if inverted or side not in self.placement.sides else others)
            for side, inverted in views
        ]

    @property
    def detail(self) -> float:
        """A file is decoded finely enough for the object to be this many pixels across."""
        return max(150, 3 * self.fitter.appearance.across)

    def best(self, read: Reader, short_side: int) -> Hypothesis | None:
        """Look ever more widely until something is convincing, and else take the likeliest that may be the object."""
        workspace, floor, smallest = read(short_side / FIRST_SHORT_SIDE), self.detector.floor, self.detector.smallest
        prominent = max(short_side * PROMINENT, smallest)

        def searches() -> Iterator[list[Hypothesis]]:
            yield self.standard(workspace)
            yield self.objects(workspace, (prominent, math.inf), self.usual, least=floor)
            if (
                floor < 0
                and not self.placement.usual_box
                and len(starts := self.placement.typical_start(*workspace.size))
            ):
                yield [
                    self.weighed(self._either([(view, starts) for view in map(workspace.view, self.placement.sides)]))
                ]
            if prominent > smallest:
                yield self.objects(read(smallest / self.detail), (smallest, prominent), self.usual, least=floor)
            unseen = self.objects(workspace, (prominent, math.inf), self.unseen, least=floor + UNSEEN_LOG_ODDS)
            yield [each._replace(prior=UNSEEN_PRIOR) for each in unseen]

        found: list[Hypothesis] = []
        for hypotheses in searches():
            found += [self._framed(each) for each in hypotheses if self._may_be_object(each)]
            if found and self._is_convincing(best := max(found, key=evidence)) and best.prior > UNUSUAL_FRAMING:
                break
        if not found:
            return None
        best = max(found, key=evidence)
        # Of several objects that are all beyond doubt, the largest is the one that was meant.
        if len(found) > 1 and self._is_convincing(best):
            sure = [
                each
                for each in distinct(found)
                if probability(each.log_odds) >= MAX_CONFIDENCE and each.prior > best.prior - 1
            ]
            best = max(sure, key=lambda each: size_of(each.points), default=best)
        coarse = best.workspace
        if coarse.factor > 1 and coarse.factor > (size := float(size_of(best.points))) / self.detail:
            view = read(size / self.detail).view(coarse.mirrored, coarse.inverted)
            return self.fitter.search(view, view.from_image(best.points)[None])
        return best

    def every(
        self, workspace: Workspace, smallest: float, known: Sequence[np.ndarray] = (), everywhere: bool = False
    ) -> list[Hypothesis]:
        """All objects from a size on, other than those at the `known` points."""
        found = [] if known else [each for each in self.standard(workspace) if each.presence > 0]
        further = self.unseen if everywhere else [] if self.detector.knows_turns else self.unseen[:1]
        for scans, least in [(self.usual, 0.0), (further, UNSEEN_LOG_ODDS)][: 1 + bool(further)]:
            taken = [*known, *(each.points for each in found if self._is_convincing(each))]
            found += self.objects(workspace, (smallest, math.inf), scans, taken, least, crowded=True)
        return distinct(found)

    def standard(self, workspace: Workspace) -> list[Hypothesis]:
        """The fit in the standard position, if there is such a position."""
        if (box := self.placement.standard_box(*workspace.size)) is None:
            return []
        found = self._either([(view, self.placement.starts(box)) for view in map(workspace.view, self.placement.sides)])
        return [self.weighed(found, max(STANDARD_LOG_ODDS + self.detector.floor, 0))]

    def in_box(self, workspace: Workspace, box: Box, pins: np.ndarray | None = None) -> Hypothesis:
        """The fit from a box or, if that is doubtful, a clearly likelier one that the detector proposes there."""
        views = map(workspace.view, self.placement.sides)
        starts = [(view, self.placement.starts(view.box_from_image(box))) for view in views]
        return self._with_pins(self._near_box(workspace, box, self._either(starts)), starts, pins)

    def _near_box(self, workspace: Workspace, box: Box, best: Hypothesis) -> Hypothesis:
        # A box does not tell the angle of an object that may have any, and the wrong end can look right.
        if best.log_odds > SURE and len(self.placement.angles) == 1:
            return best
        best, centre, diagonal = self.weighed(best), np.add(box[:2], box[2:]) / 2, math.dist(box[:2], box[2:])
        size = diagonal / math.hypot(*np.ptp(self.placement.mean, axis=0))  # it hardly changes as a long object turns
        region, sizes = (*centre - diagonal / 2, *centre + diagonal / 2), (NEAR_SIZES[0] * size, NEAR_SIZES[1] * size)
        for scans, margin in ((self.usual, NEAR_MARGIN), (self.unseen, -UNSEEN_PRIOR)):
            # The other sides and turns take several times as long, and need only be tried for a clearly poor fit.
            if self._is_convincing(best) or (scans is self.unseen and best.presence > self.detector.convincing - POOR):
                break
            found = self.objects(workspace, sizes, scans, (), self.detector.floor, region)
            near = [each for each in found if math.dist(each.points.mean(0), centre) < NEAR * size]
            if near and evidence(other := max(near, key=evidence)) > evidence(best) + margin:
                best = other
        return best

    def from_points(self, workspace: Workspace, starts: np.ndarray, pins: np.ndarray | None = None) -> Hypothesis:
        """The fit from (starts, n, 2) shapes, each on the side that it shows."""
        sides = (
            np.zeros(len(starts), bool)
            if self.placement.symmetric
            else handedness(starts, self.placement.mean) < -UNCLEAR
        )
        views = [(workspace.view(side), starts[sides == side]) for side in set(sides.tolist())]
        own = [(view, view.from_image(some)) for view, some in views]
        return self._with_pins(self._either(own), own, pins)

    def objects(
        self,
        workspace: Workspace,
        sizes: tuple[float, float],
        scans: Sequence[Scan],
        known: Sequence[np.ndarray] = (),
        least: float = 0.0,
        region: Box | None = None,
        crowded: bool = False,
    ) -> list[Hypothesis]:
        """Fits between two sizes, off the `known` points, with more than the `least` presence. Some may coincide."""
        fitter, queue, taken = self.fitter, CandidateQueue(self.detector, workspace, scans, sizes, region), list(known)
        found: list[Hypothesis] = []
        neighbours: list[np.ndarray] = []
        misses = 0
        for points in known:
            queue.drop_on(points)

        def proposals() -> Iterator[tuple[Workspace, Belief, int]]:
            """Candidates that are worth a fit, each with the stages to skip."""
            nonlocal misses
            for view, start in queue:
                if (misses := misses + 1) > (NEAR_PATIENCE if region else PATIENCE):
                    return
                if (belief := self.detector.screen(view, Belief.around(fitter.shape_model, start))) is not None:
                    yield view, belief, 0
                while neighbours:  # the coarsest stage would pull these back to the object beside them
                    yield view, Belief.around(fitter.shape_model, neighbours.pop()), min(1, len(fitter.stages) - 1)

        for view, belief, skip in proposals():
            if is_among(view.to_image(belief.points), taken):
                continue
            hypothesis = self.weighed(fitter.refine_and_score(view, fitter.run_stages(view, belief.upright, skip=skip)))
            if not hypothesis.presence > least or is_among(hypothesis.points, taken):
                continue
            if hypothesis.presence > 0 and not is_among(hypothesis.points, [each.points for each in found]):
                misses = 0
                neighbours += places_beside(hypothesis.assessment.belief.upright) if crowded else []
                if hypothesis.log_odds < TRUSTED:
                    again = self.weighed(fitter.search(view, belief.upright[None]))
                    hypothesis = (
                        max(hypothesis, again, key=evidence)
                        if are_same_object(again.points, hypothesis.points)
                        else hypothesis
                    )
            if self._is_convincing(hypothesis):  # a doubtful one may yet be bettered, from another side or turn
                taken.append(hypothesis.points)
                queue.drop_on(hypothesis.points)
            found.append(hypothesis)
        return found

    def weighed(self, hypothesis: Hypothesis, bonus: float = 0.0) -> Hypothesis:
        """The hypothesis with its presence."""
        belief, diagnostics, *_ = hypothesis.assessment
        return hypothesis._replace(presence=self.detector.log_odds(hypothesis.workspace, belief, diagnostics) + bonus)

    def _is_convincing(self, hypothesis: Hypothesis) -> bool:
        """Whether it scores as held-out objects did. The wrong end of a symmetric object passes the threshold too."""
        return hypothesis.presence > self.detector.convincing and hypothesis.log_odds > TRUSTED

    def _may_be_object(self, hypothesis: Hypothesis) -> bool:
        """Short of the threshold, a fit that looks wrong too counts against it."""
        return hypothesis.presence > 0 or hypothesis.presence + min(hypothesis.log_odds, 0) > self.detector.floor

    def _framed(self, hypothesis: Hypothesis) -> Hypothesis:
        prior = self.placement.log_prior(hypothesis.assessment.belief.pose, *hypothesis.workspace.size)
        return hypothesis._replace(prior=hypothesis.prior + prior)

    def _either(self, starts: list[tuple[Workspace, np.ndarray]], pins: np.ndarray | None = None) -> Hypothesis:
        """The likeliest fit from each view's starts. Restarts are spent only if none of them is sure."""
        for restarts in (False, True)[len(starts) == 1 :]:
            fits = (
                self.fitter.search(view, some, None if pins is None else view.from_image(pins), restarts=restarts)
                for view, some in starts
            )
            if (best := max(fits, key=lambda each: each.log_odds)).log_odds >= TRUSTED:
                break
        return best

    def _with_pins(
        self, free: Hypothesis, starts: list[tuple[Workspace, np.ndarray]], pins: np.ndarray | None
    ) -> Hypothesis:
        """A free fit if the pins only correct it, and else one whose stages were held to them."""
        if pins is None:
            return free
        # By the mean, as pins go on the worst points, and their number says little against the others.
        excess = max(-pins_log_likelihood(free.points, pins) / max(np.isfinite(pins[:, 0]).sum(), 1) - AGREES, 0)
        if free.log_odds > TRUSTED and not excess:
            return free
        held = self._either(starts, pins)
        return (
            held
            if evidence(self.weighed(free)) < HOPELESS or held.log_odds + excess > free.log_odds + HOLD_MARGIN
            else free
        )


def evidence(hypothesis: Hypothesis) -> float:
    """By which hypotheses are compared. The two log odds share most of their grounds, so the second counts by half."""
    return hypothesis.presence + hypothesis.log_odds / 2 + hypothesis.prior


def distinct(hypotheses: Iterable[Hypothesis]) -> list[Hypothesis]:
    """The likeliest hypothesis at each object."""
    kept: list[Hypothesis] = []
    for hypothesis in sorted(hypotheses, key=evidence, reverse=True):
        if not is_among(hypothesis.points, [other.points for other in kept]):
            kept.append(hypothesis)
    return kept
