from django.apps import AppConfig


class BusesConfig(AppConfig):
    name = "portal.buses"
    # Its tables, its migrations and its addresses in the admin bear this.
    label = "traffic"
    verbose_name = "Configuration"
