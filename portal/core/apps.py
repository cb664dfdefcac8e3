from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules


class CoreConfig(AppConfig):
    name = "portal.core"

    def ready(self) -> None:
        """An app's `hooks` module holds its signal receivers, and what it registers with the apps below."""
        autodiscover_modules("hooks")
