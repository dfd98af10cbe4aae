"""The two parts of Jupyter's server that ``tetoolkit lab`` adapts."""

from contextlib import suppress
from typing import Any

from jupyter_server.auth import PasswordIdentityProvider
from jupyter_server.services.contents.largefilemanager import AsyncLargeFileManager

_WIDGET = "application/vnd.jupyter.widget-view+json"


class Identity(PasswordIdentityProvider):
    """Sets the XSRF cookie at login.

    Voila's pages never ask for it, and without it their request to end the kernel is refused.
    """

    def set_login_cookie(self, handler: Any, user: Any) -> None:
        """Log a browser in. Reading the XSRF token makes Tornado send its cookie."""
        super().set_login_cookie(handler, user)
        handler.current_user = user  # which Tornado asks for before Jupyter has set it
        _ = handler.xsrf_token


class Contents(AsyncLargeFileManager):
    """Opens a notebook with the text that stands in for each widget that its kernel lacks.

    JupyterLab would show "model not found" in their place. The file itself is not changed.
    """

    async def get(self, path: str, *args: Any, **options: Any) -> Any:
        """The model of a file or folder."""
        model = await super().get(path, *args, **options)
        cells = (model["content"] or {}).get("cells", ()) if model["type"] == "notebook" else ()
        outputs = [each.get("data", {}) for cell in cells for each in cell.get("outputs", ())]
        shown = [each for each in outputs if {_WIDGET, "text/plain"} <= each.keys()]
        if shown:
            with suppress(TimeoutError):  # a busy kernel is taken to have them all
                alive = await self._widgets(model["path"])
                for output in shown:
                    if output[_WIDGET].get("model_id") not in alive:
                        del output[_WIDGET]
        return model

    async def _widgets(self, path: str) -> Any:
        """The identifiers of the widgets in a notebook's kernel."""
        server: Any = self.parent
        if not await server.session_manager.session_exists(path=path):
            return ()
        session = await server.session_manager.get_session(path=path)
        client = server.kernel_manager.get_kernel(session["kernel"]["id"]).client()
        patience = 1 if session["kernel"]["execution_state"] == "busy" else 10  # seconds
        try:
            return (await client.comm_info(reply=True, timeout=patience))["content"]["comms"]
        finally:
            client.stop_channels()
