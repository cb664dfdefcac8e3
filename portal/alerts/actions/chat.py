from typing import Any

from bus.tls import FLAGS_OFF
from cep.rules import Action, ActionError, ActionParameter, Notice
from cep.rules.actions import Params
from portal.alerts.actions.mail import SUBJECT

_TYPES = {"info": "info", "warning": "warning", "critical": "failure"}


def _notifier(params: Params) -> Any:
    import apprise  # it loads over a hundred services
    import urllib3.util.ssl_

    # Apprise takes no context. This is the one flag in which those that urllib3 makes for it are stricter than ours.
    vars(urllib3.util.ssl_)[str(FLAGS_OFF.name)] = 0
    # A redirect would take the address's tokens to another host.
    notifier = apprise.Apprise(asset=apprise.AppriseAsset(http_redirects=False))
    if not notifier.add(params["url"]):
        raise ValueError(
            "url is not an address that Apprise knows; write it like slack://TokenA/TokenB/TokenC"
        )
    if not all(service.verify_certificate for service in notifier):
        raise ValueError(
            "url turns verify off, but Busboard always checks certificates; "
            "remove that, and name a private CA in the variable REQUESTS_CA_BUNDLE"
        )
    return notifier


class AppriseAction(Action):
    name = "apprise"
    label = "Chat or paging"
    description = "Slack, Teams, PagerDuty and others, through an Apprise address"
    parameters = (
        ActionParameter("url", "Address", "Such as slack://… or pagerduty://…", required=True, secret=True),
        ActionParameter("title", "Title", default=SUBJECT, tokens=True),
        ActionParameter("body", "Body", default="${text}", multiline=True, tokens=True),
    )

    def check(self, params: Params) -> None:
        if params["url"]:
            _notifier(params)

    def text(self, notice: Notice, params: Params) -> str:
        return f"{notice.title(params['title'])}\n\n{notice.body(params['body'])}"

    def details(self, notice: Notice, params: Params) -> str:
        return f"To {params['url'].partition(':')[0][:20]}"

    def perform(self, notice: Notice, params: Params) -> None:
        first = notice.alerts[0]
        if not _notifier(params).notify(
            title=notice.title(params["title"]),
            body=notice.body(params["body"]),
            notify_type="success" if first.state == "clear" else _TYPES[first.severity],
            body_format="text",
        ):
            raise ActionError("the service could not be reached, or refused the notice; check the address")
