from django.apps import AppConfig


class HistoryConfig(AppConfig):
    name = "portal.history"
    # Its tables and its migrations bear this.
    label = "recordings"
