from django.apps import AppConfig


class LineageConfig(AppConfig):
    name = "portal.lineage"
    verbose_name = "Access"
