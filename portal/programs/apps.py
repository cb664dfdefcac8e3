from django.apps import AppConfig

from portal.runtime.notices import announce_changes_of


class ProgramsConfig(AppConfig):
    name = "portal.programs"

    def ready(self) -> None:
        announce_changes_of(self.get_model("Program"))
