import json
from typing import Any

from django.core.management.base import BaseCommand

from portal.web.api import openapi_with_socket


class Command(BaseCommand):
    help = "Prints the OpenAPI document that the front end's types are generated from."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(json.dumps(openapi_with_socket(), indent=1))
