"""The widget that carries a Bokeh figure to the browser, a frame at a time.

This is the only module that relies on private parts of jupyter_bokeh (``_model``,
``_document_patched``, ``_sync_model``) and on Bokeh's patch format. pyproject.toml bounds both
versions, and tests/panels/test_figure.py checks each assumption.
"""

import json
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from bokeh.core.json_encoder import serialize_json
from bokeh.core.serialization import Serializer
from bokeh.document import Document
from bokeh.document.events import DocumentPatchedEvent, ModelChangedEvent, RootRemovedEvent
from bokeh.events import DocumentReady, RangesUpdate, Reset
from bokeh.model.util import collect_models
from bokeh.models import CustomJS, LayoutDOM, Plot, Range
from bokeh.protocol.messages.patch_doc import patch_doc
from jupyter_bokeh import BokehModel

# Each patch tags the root with its number. The browser negates it, and that change is the receipt.
_SEND_RECEIPT = "if (cb_obj.tags[0] > 0) cb_obj.tags = [-cb_obj.tags[0]]"
_ON_READY = Path(__file__).with_name("figure.js").read_text("utf-8")


class Figure(BokehModel):
    """Sends all the changes of a frame as one patch, so that no half-drawn frame is seen.

    ``on_move`` gets "step" and the rows and columns by which an arrow key asks to move, or "cell"
    and the row and column that a click on a table has chosen.
    """

    def __init__(
        self, root: LayoutDOM, on_move: Callable[[str, int, int], None] | None = None
    ) -> None:
        #: For each plot that the user has zoomed, the event that holds its window.
        self.zooms: dict[Plot, RangesUpdate] = {}
        #: Set when a view reports that it is on the page.
        self.is_drawn = False
        self._on_move = on_move
        self._n_sent = self._n_seen = 0
        self._changed: dict[tuple[Any, str], None] = {}  # each model and property, in order
        self._is_bundle_old = False
        for plot in root.select({"type": Plot}):
            plot.on_event(RangesUpdate, lambda event: self.zooms.update({event.model: event}))
            plot.on_event(Reset, lambda: self.zooms.clear())
        for model in root.references() - {root}:
            model.syncable = False  # or the browser would send every change back
        root.js_on_change("tags", CustomJS(code=_SEND_RECEIPT))
        document = Document()
        document.add_root(root)
        arguments = {"root": root, "takes_keys": on_move is not None}
        document.js_on_event(DocumentReady, CustomJS(args=arguments, code=_ON_READY))
        super().__init__(root, _view_count=0)
        self.observe(self._catch_up, "_view_count")
        # Bokeh would list the document's models anew in every frame, which takes a third of the
        # frame's time. `flush` has them listed only when there are new ones.
        self._frozen = ExitStack()
        self._frozen.enter_context(document.models.freeze())

    @property
    def n_unseen(self) -> int:
        """The patches that the browser has yet to apply."""
        return self._n_sent - self._n_seen

    def unzoom(self) -> None:
        """Let the axes follow the data again, from the next `flush` on."""
        for plot in self.zooms:
            for axis in (plot.x_range, plot.y_range):
                self._changed |= dict.fromkeys([(axis, "start"), (axis, "end")])
        self.zooms.clear()

    def flush(self) -> None:
        """Send the changes made since the last call. A zoomed axis stays where it is."""
        changed, self._changed = self._changed, {}
        document = self._model.document
        values = {(model, name): model.lookup(name).get_value(model) for model, name in changed}
        if any(model.document is None for model in collect_models(*values.values())):
            document.models.recompute()
        self._is_bundle_old |= bool(changed)
        if not changed or not self._view_count:
            return
        events: list[DocumentPatchedEvent] = [
            ModelChangedEvent(document, model, name, value)
            for (model, name), value in values.items()
            if model.document is document
            and not (self.zooms and isinstance(model, Range) and name in ("start", "end"))
        ]
        self._n_sent += 1
        self._send_patch(*events, ModelChangedEvent(document, self._model, "tags", [self._n_sent]))

    def close(self) -> None:
        """Remove the figure from the browser, where its tooltips would otherwise stay behind."""
        if self.comm is not None:
            self._send_patch(RootRemovedEvent(self._model.document, self._model))
            super().close()

    def _send_patch(self, *events: DocumentPatchedEvent) -> None:
        models = self._model.document.models
        # Arrays go inside the text: as buffers they would take two messages for each column.
        serializer = Serializer(references=models.synced_references, deferred=False)
        patch = serialize_json({"events": serializer.encode(list(events))})
        models.flush_synced(lambda model: not serializer.has_ref(model))
        for part in (json.dumps(patch_doc.create_header()), "{}", patch):
            self.send({"msg": "patch", "payload": part})

    def _document_patched(self, event: Any) -> None:
        if event.attr != "hold_render":  # HoloViews sets and clears it within a frame
            self._changed[event.model, event.attr] = None

    def _sync_model(self, model: BokehModel, content: dict[str, Any], buffers: list[Any]) -> None:
        """Take clicks, keys, zooms and receipts from the browser; leave its sizes there."""
        if content.get("kind") == "MessageSent":
            super()._sync_model(model, content, buffers)
        elif content.get("attr") == "tags":
            first, *step = content["new"]
            if first == "drawn":
                self.is_drawn = True
            elif not isinstance(first, str):
                self._n_seen = max(self._n_seen, abs(first))
            elif self._on_move is not None:
                self._on_move(first, *step[:2])

    def _catch_up(self, views: Any) -> None:
        """A new view starts from the bundle, which holds the frame of the time it was made."""
        self._n_seen = self._n_sent
        if views.new > views.old and self._is_bundle_old:
            self._is_bundle_old = False
            self.zooms.clear()
            self._model.document.models.recompute()
            self.update_from_model(self._model)
