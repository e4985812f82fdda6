"""What the reports share: templates that escape all text, and pictures that are part of the page."""

import io
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lineament.core.threads import core_count, map_on_threads
from lineament.errors import LineamentError
from lineament.plotting.charts import data_address
from lineament.plotting.drawing import close_up
from lineament.plotting.ellipses import Fitted, Outlines
from lineament.storage.images import ImageSource, Picture
from lineament.storage.output import atomic_write


@dataclass(frozen=True, eq=False)
class Card:
    """An object to show in a gallery."""

    image: ImageSource
    fit: Fitted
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
    cards: Sequence[Card], name_of: Callable[[ImageSource], str], outlines: Outlines, jobs: int | None, side: int = 520
) -> list[dict[str, str]]:
    """The name, caption and picture of each card."""

    def shown(card: Card) -> dict[str, str]:
        name, file, ellipses = name_of(card.image), io.BytesIO(), card.truth is None
        try:
            picture = close_up(card.image, card.fit, truth=card.truth, side=side, ellipses=ellipses, outlines=outlines)
        except LineamentError as error:  # the image has gone, or labels came without it
            return {"name": str(error), "caption": card.caption, "picture": ""}
        picture.save(file, "JPEG", quality=80)
        return {"name": name, "caption": card.caption, "picture": data_address(file, "jpeg")}

    return map_on_threads(shown, cards, min(core_count(jobs), 8))
