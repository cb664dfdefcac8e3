from django.urls import path

from portal.operations.health import healthz, readyz

urlpatterns = [path("healthz", healthz), path("readyz", readyz)]
