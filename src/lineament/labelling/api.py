"""What the page may ask of a session. Images are named only by their ids, and no request holds a path."""

import functools
import os
import threading
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from lineament.errors import LineamentError
from lineament.formats import FORMATS
from lineament.labelling.documents import Annotation, Document, Object, Origin, Rectangle, Scheme, Settings
from lineament.labelling.pictures import TILE, Pyramid
from lineament.labelling.places import Places
from lineament.labelling.saving import RefusedError, save
from lineament.labelling.session import OPEN_PICTURES, Session
from lineament.labelling.work import key_of

Level = Annotated[float, Field(ge=-10, le=10)]


class Nothing(BaseModel):
    pass


class OfImage(BaseModel):
    image: int


class Position(Document):
    image: int | None = None


class Edit(Document):
    base: int
    tab: str = Field(pattern=r"^tab-[\w-]{1,40}$")


class SchemeEdit(Edit):
    document: Scheme


class SettingsEdit(Edit):
    document: Settings


class ImageEdit(Edit, OfImage):
    document: Annotation


class Question(OfImage):
    verb: Literal["follow", "flip", "box", "find"]
    objects: list[Object] = []
    box: Rectangle = (0, 0, 0, 0)


class TileRequest(OfImage):
    level: int = Field(ge=0, le=20)
    column: int = Field(ge=0)
    row: int = Field(ge=0)
    black: Level = 0
    span: Level = Field(1, ge=1e-4)


class SaveRequest(Document):
    format: str
    with_fits: bool
    replace: bool = False


class Api:
    """Each public method takes one request, and returns what is sent as JSON, or the bytes of a JPEG."""

    def __init__(self, session: Session, places: Places, changed: Callable[[], object], force: bool = False) -> None:
        self.session, self._work, self._places = session, session.work, places
        self._changed, self._force = changed, force
        self._pyramid = functools.lru_cache(OPEN_PICTURES + 1)(lambda image: Pyramid(self._work.images[image]))
        self._saving: dict[str, Any] = {}

    def start(self, _: Nothing) -> dict[str, Any]:
        work, places = self._work, self._places
        last = (work.recall("position", Position) or Position()).image
        return {
            "title": _shown(places.source.resolve().name),
            "images": list(self.session.names.items()),
            "image": last if last in work.images else self.session.next_image() or next(iter(work.images)),
            "tile": TILE,
            "unit": "units" if work.read("origin", Origin).scaled else "mm",
            "format": places.format,
            "formats": [
                {"name": name, "title": format.title, "path": _shown(places.labels(name))}
                for name, format in FORMATS.items()
            ],
            "modelPath": _shown(places.model),
        }

    def documents(self, _: Nothing) -> dict[str, Any]:
        rows = {key: (kind, self._work.store.read(key)) for key, kind in (("scheme", Scheme), ("settings", Settings))}
        return {
            key: {"revision": row.revision, "document": kind.model_validate_json(row.body)}
            for key, (kind, row) in rows.items()
        }

    def status(self, request: Position) -> dict[str, Any]:
        keys = ["scheme", "settings", *([] if request.image is None else [key_of(request.image)])]
        revisions = {key: self._work.store.read(key)[:2] for key in keys}
        upcoming = self.session.next_image(request.image)
        return self.session.status() | {"next": upcoming, "revisions": revisions, "saving": self._saving}

    def next(self, request: Position) -> dict[str, Any]:
        return {"image": self.session.next_image(request.image)}

    def overview(self, _: Nothing) -> list[tuple[int, str, float | None]]:
        """Each image's id, state and worst point."""
        worst = {image: each.worst for image, each in self.session.learner.assessments.copy().items()}
        return [(image, state, worst.get(image)) for image, state in self._work.states().items()]

    def sheet(self, request: OfImage) -> dict[str, Any]:
        image, judge = request.image, self.session.learner.judge
        annotation, revision, problem = self.session.sheet(image)
        size = scale = None
        try:
            size, scale = self.session.picture(image).size, self.session.picture(image).scale
        except LineamentError as error:
            problem = _shown(str(error))
        return {
            "document": annotation,
            "revision": revision,
            "state": self._work.state(image),
            "problem": _shown(problem),
            "size": size,
            "fileScale": scale,
            "model": judge and judge.key,
            "tolerance": judge and judge.tolerance,
        }

    def reference(self, request: OfImage) -> dict[str, Any]:
        """An image's stored objects, with no proposals."""
        return {"objects": self._work.annotation(request.image).objects, "size": self._pyramid(request.image).size}

    def tile(self, request: TileRequest) -> bytes:
        window = request.black, request.black + request.span
        return self._pyramid(request.image).tile(1 << request.level, request.column, request.row, window)

    def thumbnail(self, request: OfImage) -> bytes:
        assessment, objects = self.session.learner.assessments.get(request.image), []
        if assessment and self._work.state(request.image) == "new":
            objects = assessment.objects
        objects, ids = objects or self._work.annotation(request.image).objects, self._work.scheme.ids
        return Pyramid(self._work.images[request.image]).thumbnail([(o.points(ids), o.checked) for o in objects])

    def ask(self, question: Question) -> list[Object]:
        proposer, picture = self.session.proposer, self.session.picture(question.image)
        if question.verb == "box":
            return [proposer.in_box(picture, question.box)]
        if question.verb == "find":
            return proposer.others(picture, question.objects)
        answer = proposer.follow if question.verb == "follow" else proposer.flipped
        return [answer(picture, each) for each in question.objects]

    def visit(self, request: OfImage) -> None:
        self._work.write({"position": Position(image=request.image)})

    def put_scheme(self, edit: SchemeEdit) -> int:
        return self._put("scheme", edit.document, edit)

    def put_settings(self, edit: SettingsEdit) -> int:
        return self._put("settings", edit.document, edit)

    def put_image(self, edit: ImageEdit) -> int:
        return self._put(key_of(edit.image), edit.document, edit)

    def save(self, request: SaveRequest) -> int:
        """It may take minutes, so `status` tells how it goes, under the number that is returned."""
        number = self._saving.get("number", 0) + 1

        def run() -> None:
            outcome: dict[str, Any] = {"error": "saving failed; the terminal says why"}
            try:
                force = self._force or request.replace
                written = save(self.session, self._places, request.format, with_fits=request.with_fits, force=force)
                texts = {"files": [*map(_shown, written.files)], "notes": [*map(_shown, written.notes)]}
                outcome = written._asdict() | texts
            except (LineamentError, OSError) as error:
                outcome = {"error": _shown(str(error)), "refused": isinstance(error, RefusedError)}
            finally:
                self._saving = outcome | {"number": number}

        if self._saving.get("running"):
            raise LineamentError("it is being saved already")
        self._saving = {"running": True, "number": number}
        threading.Thread(target=run, daemon=True).start()
        return number

    def _put(self, key: str, document: Document, edit: Edit) -> int:
        revisions = self._work.write({key: document}, edit.tab, edit.base)
        self._changed()
        return revisions[key]


def _shown(text: str | os.PathLike[str]) -> str:
    """A path, or a message with one, which need not be Unicode."""
    return os.fspath(text).encode(errors="replace").decode()
