from django.apps import AppConfig


class RecordingsConfig(AppConfig):
    name = "portal.recordings"
    label = "replays"  # portal.history has "recordings"
