"""What the reports share: templates that escape all text, and pictures that are part of the page."""

import base64
import io
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lineament.cores import core_count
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


def namer(images: Iterable[ImageSource]) -> Callable[[ImageSource], str]:
    """Names each of these images without the folders that all of them share."""
    shared = os.path.commonprefix([Path(Picture(image).name).parent.parts for image in images])  # noqa: RUF071
    return lambda image: "/".join(Path(Picture(image).name).parts[len(shared) :])


def gallery(
    cards: Sequence[Card], name_of: Callable[[ImageSource], str], outlines: Outlines, jobs: int | None
) -> list[dict[str, str]]:
    """The name, caption and picture of each card."""

    def shown(card: Card, name: str) -> dict[str, str]:
        file, ellipses = io.BytesIO(), card.truth is None
        try:
            picture = close_up(card.image, card.fit, truth=card.truth, side=520, ellipses=ellipses, outlines=outlines)
        except LineamentError as error:  # the image has gone since it was fitted
            return {"name": name, "caption": str(error), "picture": ""}
        picture.save(file, "JPEG", quality=80)
        return {"name": name, "caption": card.caption, "picture": _address(file, "jpeg")}

    with ThreadPoolExecutor(min(core_count(jobs), 8)) as pool:
        return list(pool.map(shown, cards, [name_of(card.image) for card in cards]))


def chart(axes: "Axes") -> str:
    """The figure of `axes`, as an address for an `img`."""
    figure, file = axes.get_figure(root=True), io.BytesIO()
    assert figure is not None
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return _address(file, "svg+xml")


def _address(file: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
