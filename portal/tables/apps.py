from django.apps import AppConfig


class TablesConfig(AppConfig):
    name = "portal.tables"
    verbose_name = "Configuration"
