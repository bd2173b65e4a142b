"""A viser server that only this machine's own page can reach or drive, and that can't be shared."""

import io
import re
from collections.abc import Callable
from contextlib import redirect_stdout
from http import HTTPStatus
from typing import Any, NoReturn
from unittest.mock import patch

import viser
import websockets.asyncio.server
from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response

from beamtwin.common.errors import InputError

HOST = "127.0.0.1"
PANEL_PX = 430
LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
PAGE_POLICY = (
    "frame-ancestors 'self' http://127.0.0.1:* http://localhost:* vscode-webview: vscode-file:; "
    "connect-src 'self' data: blob:"
)
"""Only a local notebook may frame the page, and the page talks to nothing but its server."""

Answer = Callable[[ServerConnection, Request], Response | None]


class LocalServer(viser.ViserServer):
    """port: the first to try."""

    def __init__(self, port: int, label: str) -> None:
        serve = websockets.asyncio.server.serve

        def serve_guarded(*arguments: Any, process_request: Answer, **options: Any) -> Any:
            return serve(*arguments, process_request=_guarded(process_request), **options)

        # viser accepts a connection from any page, and has no hook for refusing one.
        with patch.object(websockets.asyncio.server, "serve", serve_guarded), redirect_stdout(io.StringIO()):
            super().__init__(HOST, port, label, verbose=False)
        self.gui.configure_theme(show_logo=False, show_share_button=False)
        self.gui.main_panel.dock_right()
        self.gui.main_panel.set_width(PANEL_PX)

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.get_port()}"

    def stop(self) -> None:
        with redirect_stdout(io.StringIO()):
            super().stop()

    def request_share_url(self, verbose: bool = True) -> NoReturn:
        raise InputError("beamtwin's view is never shared publicly. To see it from another machine, use an SSH tunnel.")


def _guarded(answer: Answer) -> Answer:
    def guarded(connection: ServerConnection, request: Request) -> Response | None:
        if not _is_own(request):
            return connection.respond(HTTPStatus.FORBIDDEN, "Open the address that beamtwin printed.\n")
        response = answer(connection, request)
        if response is not None:
            response.headers["Content-Security-Policy"] = PAGE_POLICY
        return response

    return guarded


def _is_own(request: Request) -> bool:
    """Not under another name, which a web site can point here; not from another page; and with no query, by which
    viser's page can be told to obey another server."""
    hosts, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
    if len(hosts) != 1 or not LOCAL_HOST.fullmatch(hosts[0]) or "?" in request.path:
        return False
    return origins == [f"http://{hosts[0]}"] or (not origins and "Upgrade" not in request.headers)
