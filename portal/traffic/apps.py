from django.apps import AppConfig


class TrafficConfig(AppConfig):
    name = "portal.traffic"
    label = "traffic_pages"  # portal.buses has "traffic"
