from typing import Any

from cep.rules import Action, ActionError, ActionParameter, Notice
from cep.rules.actions import Params
from portal.alerts.actions.mail import SUBJECT

_TYPES = {"info": "info", "warning": "warning", "critical": "failure"}


def _notifier(params: Params) -> Any:
    import apprise  # it loads over a hundred services

    notifier = apprise.Apprise()
    if not notifier.add(params["url"]):
        raise ValueError(
            "url is not an address that Apprise knows; write it like slack://TokenA/TokenB/TokenC"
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
