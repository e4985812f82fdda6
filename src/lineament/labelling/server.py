"""Serving the page and its session, with the learner at work behind them."""

import inspect
import mimetypes
import socket
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import uvicorn
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from lineament.errors import LineamentError
from lineament.labelling.address import Guard
from lineament.labelling.api import Api
from lineament.labelling.learner import Learner
from lineament.labelling.store import ConflictError, StoreError

PAGE = Path(__file__).parent / "page"
READS = "start", "documents", "status", "next", "overview", "sheet", "reference", "tile", "thumbnail"
WRITES = "ask", "visit", "put_scheme", "put_settings", "put_image", "save"
STATUSES = {ConflictError: 409, StoreError: 507}


def application(api: Api, token: str) -> ASGIApp:
    mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise, and browsers then refuse modules
    routes = [Route(f"/api/{name}", _endpoint(api, name), methods=["GET"]) for name in READS]
    routes += [Route(f"/api/{name}", _endpoint(api, name), methods=["POST"]) for name in WRITES]
    page = Mount("/", StaticFiles(directory=PAGE, html=True))
    return Guard(Starlette(routes=[Mount(f"/{token}", routes=[*routes, page])]), token)


def server_for(app: ASGIApp) -> uvicorn.Server:
    options: dict[str, Any] = {"lifespan": "off", "ws": "none", "proxy_headers": False, "timeout_graceful_shutdown": 2}
    return uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, **options))


def serve(app: ASGIApp, listener: socket.socket) -> None:
    """Until Ctrl-C, which is raised again once the requests under way are answered."""
    with closing(listener):
        server_for(app).run([listener])


@contextmanager
def learning(learner: Learner, stop_job: Callable[[], object]) -> Iterator[Callable[[], None]]:
    """Keep a learner at work on a thread. Yield a function that tells it of a change."""
    changed, ending = threading.Event(), threading.Event()

    def attempt(job: Callable[[], object]) -> object:
        try:
            return job()
        except Exception as error:  # labelling by hand must go on, whatever becomes of the model
            learner.problem = str(error)
            if not ending.is_set() and not isinstance(error, LineamentError):
                traceback.print_exc()
            return False

    def keep_up() -> None:
        attempt(learner.warm_up)
        while not ending.is_set():
            changed.clear()
            if not attempt(learner.step) and not ending.is_set():
                changed.wait()

    thread = threading.Thread(target=keep_up, daemon=True)
    thread.start()
    try:
        yield changed.set
    finally:
        ending.set()
        changed.set()
        stop_job()
        thread.join()


def _endpoint(api: Api, name: str) -> Callable[[Request], Any]:
    method = getattr(api, name)
    (parameter,) = inspect.signature(method).parameters.values()

    def answer(given: dict[str, str] | bytes) -> Response:
        try:
            kind = parameter.annotation
            request = kind.model_validate_json(given) if isinstance(given, bytes) else kind.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            return PlainTextResponse(f"{'.'.join(map(str, first['loc']))}: {first['msg']}", 422)
        if (image := getattr(request, "image", None)) is not None and image not in api.session.work.images:
            return PlainTextResponse("there is no such image", 404)
        try:
            result = method(request)
        except LineamentError as error:
            return PlainTextResponse(str(error).encode(errors="replace"), STATUSES.get(type(error), 422))
        if isinstance(result, bytes):
            return Response(result, media_type="image/jpeg")
        return Response(to_json(result, inf_nan_mode="null"), media_type="application/json")

    async def endpoint(request: Request) -> Response:
        given = await request.body() if request.method == "POST" else dict(request.query_params)
        return await run_in_threadpool(answer, given)

    return endpoint
