"""The two parts of Jupyter's server that ``tetoolkit lab`` adapts."""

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
    """Opens a notebook that has no kernel with the text that stands in for each widget.

    JupyterLab would show "model not found" in their place. The file itself is not changed.
    """

    async def get(self, path: str, *args: Any, **options: Any) -> Any:
        """The model of a file or folder."""
        model = await super().get(path, *args, **options)
        if model["type"] != "notebook" or not model["content"]:
            return model
        server: Any = self.parent
        if not await server.session_manager.session_exists(path=model["path"]):
            for cell in model["content"].get("cells", ()):
                for output in cell.get("outputs", ()):
                    if "text/plain" in output.get("data", ()):
                        output["data"].pop(_WIDGET, None)
        return model
