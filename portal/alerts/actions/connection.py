import re

import msgspec

from cep.rules import Action, ActionParameter, Notice
from cep.rules.actions import Params
from portal.alerts.models import Letter
from portal.core.names import NAME_PATTERN, NAME_PROBLEM


class ConnectionAction(Action):
    name = "client"
    label = "Client connection"
    description = "Waits for the Python client that receives under this name"
    parameters = (ActionParameter("connection", "Connection", "Its name", required=True),)

    def check(self, params: Params) -> None:
        if not re.match(NAME_PATTERN, params["connection"]):
            raise ValueError(NAME_PROBLEM % {"value": params["connection"]})

    def details(self, notice: Notice, params: Params) -> str:
        return f"Kept for the connection {params['connection']}"

    def perform(self, notice: Notice, params: Params) -> None:
        letter = {"connection": params["connection"], "body": msgspec.json.encode(notice.to_json()).decode()}
        Letter.objects.get_or_create(key=notice.id, defaults=letter)
