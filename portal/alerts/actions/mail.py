import smtplib
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import formatdate, getaddresses

from bus.tls import client_context
from cep.rules import Action, ActionError, ActionParameter, Notice
from cep.rules.actions import Params
from portal.alerts.actions.smtp_login import log_in
from portal.alerts.models import MailServer
from portal.core import encryption

SUBJECT = "[${severity}] ${rule} ${state} ${key}"
_TIMEOUT_SECONDS = 20
_LISTS = ("to", "cc", "bcc")


def addresses(text: str) -> list[str]:
    found = (
        [address for _, address in getaddresses([text.replace(";", ",").strip(" ,")])] if text.strip() else []
    )
    if "\n" in text or any(len([*filter(None, each.split("@"))]) != 2 or " " in each for each in found):
        raise ValueError(
            f"{text[:80]!r} is not a list of addresses; write it like a@example.com, b@example.com"
        )
    return found


class EmailAction(Action):
    name = "email"
    label = "E-mail"
    description = "Through the mail server that is set in the admin"
    parameters = (
        ActionParameter("to", "To", "Addresses, with commas between", required=True),
        ActionParameter("cc", "Cc"),
        ActionParameter("bcc", "Bcc"),
        ActionParameter("subject", "Subject", default=SUBJECT, tokens=True),
        ActionParameter("body", "Body", default="${text}", multiline=True, tokens=True),
    )

    def check(self, params: Params) -> None:
        for name in _LISTS:
            addresses(params[name])

    def text(self, notice: Notice, params: Params) -> str:
        return f"{notice.title(params['subject'])}\n\n{notice.body(params['body'])}"

    def details(self, notice: Notice, params: Params) -> str:
        return "To " + ", ".join(addresses(params["to"]) + addresses(params["cc"]))

    def perform(self, notice: Notice, params: Params) -> None:
        server = MailServer.objects.first()
        if server is None:
            raise ActionError("there is no mail server; an admin can set one in Admin → Mail server")
        message = EmailMessage()
        message["From"], message["Subject"] = server.sender, notice.title(params["subject"])
        message["Date"], message["Message-ID"] = formatdate(), f"<{notice.id}@busboard.invalid>"
        for name in ("to", "cc"):
            if params[name]:
                message[name.title()] = ", ".join(addresses(params[name]))
        message.set_content(notice.body(params["body"]), cte="quoted-printable")
        try:
            refused = _send(server, message, [each for name in _LISTS for each in addresses(params[name])])
        except smtplib.SMTPRecipientsRefused as error:
            retry = any(code < 500 for code, _ in error.recipients.values())
            raise ActionError(f"{server} refused {', '.join(error.recipients)}", retry=retry) from None
        except smtplib.SMTPAuthenticationError as error:
            # Not in the server's words, which may repeat some of what it was sent.
            raise ActionError(
                f"{server} refused the login with {error.smtp_code}; "
                "check the user and the password in Admin → Mail server"
            ) from None
        except smtplib.SMTPResponseException as error:
            # A refused sender can be mended in the admin; a refused message cannot.
            retry = error.smtp_code < 500 or not isinstance(error, smtplib.SMTPDataError)
            raise ActionError(
                f"{server} answered {error.smtp_code} {error.smtp_error!r}", retry=retry
            ) from None
        except OSError as error:
            raise ActionError(f"the mail server {server}:{server.port} failed: {error}") from None
        if refused:
            raise ActionError(f"{server} refused {', '.join(refused)}; the others got it", retry=False)


def _send(server: MailServer, message: EmailMessage, recipients: list[str]) -> list[str]:
    context = client_context() if server.security != "none" else None
    connection = (
        smtplib.SMTP_SSL(server.host, server.port, timeout=_TIMEOUT_SECONDS, context=context)
        if server.security == "tls"
        else smtplib.SMTP(server.host, server.port, timeout=_TIMEOUT_SECONDS)
    )
    with closing(connection):
        if server.security == "starttls":
            connection.starttls(context=context)
        if server.user:
            log_in(connection, server.user, encryption.resolve(server.password))
        refused = connection.send_message(message, to_addrs=recipients)
        with suppress(OSError):  # the message is on its way whatever happens now
            connection.quit()
    return list(refused)
