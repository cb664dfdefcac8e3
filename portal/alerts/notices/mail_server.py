import re

from cep.rules.definition import RuleError
from portal.alerts.actions.mail import addresses
from portal.alerts.models import MailServer


def check_mail_server(server: MailServer) -> None:
    if not re.fullmatch(r"[\w.-]+|[0-9a-fA-F:]+:[0-9a-fA-F:]*:[0-9a-fA-F]*", server.host):
        raise RuleError(
            "host", f"{server.host[:80]!r} is not a host's name; write it alone, like smtp.example.com"
        )
    if not 0 < server.port < 65_536:
        raise RuleError("port", f"{server.port} is not a port; the usual ones are 25, 465 and 587")
    try:
        (_,) = addresses(server.sender)
    except ValueError:
        raise RuleError(
            "from", f"{server.sender[:80]!r} is not one address; write it like bus@example.com"
        ) from None
