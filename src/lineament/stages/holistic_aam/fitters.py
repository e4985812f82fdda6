"""The four fitters and three compositions of a whole-object model, as values that choose one cost's terms.

With r the texture less the model's mean and W its modes, each step is -(J'QJ)^-1 J'Qr, before the priors, where
Q = (I - W' diag(kept) W) / noise. A fitter sets `kept` and the model's own texture. A composition sets whose gradient
the Jacobian J has. Equation numbers are those of Alabort-i-Medina and Zafeiriou (2014).
"""

from typing import Literal, NamedTuple

import numpy as np

from lineament.stages.gauss_newton import Linearisation
from lineament.stages.holistic_aam.texture import Maps, PyramidLevel, TextureModel

FitterName = Literal["prob", "aic", "sic", "pic"]
CompositionName = Literal["inverse", "symmetric", "forward"]


class Algorithm(NamedTuple):
    marginalises: bool
    """Whether the texture's weights have their prior and are integrated out. If not, the modes are projected out."""
    template: Literal["mean", "fitted", "stepped"]
    """The model's texture: its mean, its best match to the image's, or one whose weights step along with the shape."""

    def kept(self, view: TextureModel) -> np.ndarray:
        return view.shrinkage if self.marginalises else np.ones_like(view.shrinkage)


FITTERS: dict[str, Algorithm] = {
    "prob": Algorithm(True, "fitted"),
    "aic": Algorithm(False, "fitted"),
    "sic": Algorithm(False, "stepped"),
    "pic": Algorithm(False, "mean"),
}
COMPOSITIONS: dict[str, float] = {"inverse": 0.0, "symmetric": 0.5, "forward": 1.0}
"""The image's share of the gradient. The rest is the model's."""


class TextureCost:
    """One descent's cost at one level. It chooses its view, and computes its Hessian, at every `refresh`-th call."""

    def __init__(
        self, level: PyramidLevel, maps: Maps, fitter: Algorithm, image_share: float, refresh: int = 1
    ) -> None:
        self.level, self.maps, self.fitter, self.image_share = level, maps, fitter, image_share
        # A stepped template sets out from the mean, so its first Hessian soon stops holding.
        self.refresh = 1 if fitter.template == "stepped" else refresh
        self.calls, self.view_index = 0, -1

    def __call__(self, points: np.ndarray) -> Linearisation:
        level, reader, fitter = self.level, self.level.reader, self.fitter
        texture = reader.texture(self.maps, points)
        is_due = self.calls % self.refresh == 0
        self.calls += 1
        if is_due and (index := level.likeliest_view(texture)) != self.view_index:
            self.view_index, self.kept = index, fitter.kept(level.views[index])
            self.weights = np.zeros_like(self.kept)
        view = level.views[self.view_index]

        residual = texture - view.mean
        self.projection = view.modes @ residual
        explained = (self.kept * self.projection) @ view.modes
        unexplained = residual - explained  # eq. 25
        template = view.mean
        if fitter.template != "mean":
            template = template + (explained if fitter.template == "fitted" else self.weights @ view.modes)
        if self.image_share:
            template = template + self.image_share * (texture - template)

        if is_due:
            ready = level.mean_curvatures[self.view_index] if template is view.mean else None
            whole, self.along = ready or level.curvature(view, template)
            self.hessian = (whole - (self.along.T * self.kept) @ self.along) / view.noise  # eq. 24
        slope = level.correlate(template, reader.frame.gradient(template), unexplained[None])[0]
        cost = float(residual @ unexplained) / (2 * view.noise) + (view.normaliser if fitter.marginalises else 0.0)
        return Linearisation(float(cost), self.hessian, slope / -view.noise)

    def stepped(self, step: np.ndarray) -> None:
        """Finish the joint step of eq. 13, whose texture block has been eliminated from the shape's."""
        if self.fitter.template == "stepped":
            self.weights = (self.projection + self.along @ step).astype(np.float32)
