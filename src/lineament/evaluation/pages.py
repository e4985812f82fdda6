"""What the reports share: templates that escape all text, and pictures that are part of the page."""

import base64
import io
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lineament.batch.running import core_count
from lineament.drawing import Outlines, close_up
from lineament.errors import LineamentError
from lineament.model import Fit
from lineament.storage.atomic import atomic_write
from lineament.storage.images import ImageSource, Picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Card:
    """An object to show in a gallery."""

    image: ImageSource
    fit: Fit
    caption: str
    truth: np.ndarray | None = None


def write_page(path: str | os.PathLike[str], template: str, **values: object) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    page = environment.get_template(template).render(values)
    with atomic_write(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def gallery(cards: Sequence[Card], outlines: Outlines, jobs: int | None) -> list[dict[str, str]]:
    """The name, caption and picture of each card."""

    def shown(card: Card) -> dict[str, str]:
        file = io.BytesIO()
        try:
            close_up(card.image, card.fit, truth=card.truth, side=440, outlines=outlines).save(file, "JPEG", quality=80)
        except LineamentError as error:  # the image has gone since it was fitted
            return {"name": Picture(card.image).name, "caption": str(error), "picture": ""}
        return {"name": Picture(card.image).name, "caption": card.caption, "picture": _address(file, "jpeg")}

    with ThreadPoolExecutor(min(jobs or core_count(), 8)) as pool:
        return list(pool.map(shown, cards))


def chart(axes: "Axes") -> str:
    """The figure of `axes`, as an address for an `img`."""
    figure, file = axes.get_figure(root=True), io.BytesIO()
    assert figure is not None
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return _address(file, "svg+xml")


def _address(file: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
