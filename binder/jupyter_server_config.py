"""The settings that ``tetoolkit lab`` gives its server. Binder serves the course and the app."""

from tetoolkit.cli.lab import TORNADO_SETTINGS
from tetoolkit.cli.lab_server import Contents, Identity

c = get_config()  # noqa: F821  (Jupyter defines it)
c.ServerApp.tornado_settings.update(TORNADO_SETTINGS)
c.ServerApp.contents_manager_class = Contents
# A page of the app ends its kernel as it closes. If it cannot, the server does so a little later.
c.ServerApp.identity_provider_class = Identity
c.MappingKernelManager.cull_idle_timeout = 600
