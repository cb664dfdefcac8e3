"""Who a sign-on provider's claims say that somebody is."""

import logging
import re
from collections.abc import Mapping
from itertools import count
from typing import Any

from django.db import transaction

from portal.accounts.audit import audit
from portal.accounts.models import SignOn, User, digest
from portal.accounts.roles import Principal, Role
from portal.accounts.services import save_user, take_providers_role
from portal.core.errors import ForbiddenError

logger = logging.getLogger(__name__)


def _explain_missing_groups(provider: SignOn, claims: Mapping[str, Any]) -> None:
    """Providers leave the claim out for someone in no group. Entra does so too past 200, and says that it has."""
    claim, elsewhere = provider.groups_claim, claims.get("_claim_names")
    if (isinstance(elsewhere, Mapping) and claim in elsewhere) or (
        claim == "groups" and claims.get("hasgroups")
    ):
        person = _preferred_name(claims)
        logger.warning("sign-on through %s refused %s, who has too many groups for a token", provider, person)
        audit(
            Principal(f"sign-on {provider}", Role.ADMIN),
            "refuse",
            f"user {person}",
            "too many groups for a token",
        )
        raise ForbiddenError(
            f"You are in too many groups for {provider.label or provider} to list them, so Busboard cannot tell "
            "your role. Ask an admin to have it send only the groups that are assigned to Busboard, or app roles."
        )
    logger.warning(
        "sign-on through %s gave no claim %s for %s, which counts as no groups; it gave %s",
        provider,
        claim,
        _preferred_name(claims),
        ", ".join(sorted(claims)),
    )


def role_from(provider: SignOn, claims: Mapping[str, Any]) -> str:
    """Empty if the person has none. Raises ForbiddenError if that cannot be known."""
    found: Any = claims.get(provider.groups_claim, claims)
    if found is claims:
        for part in provider.groups_claim.split("."):
            found = found.get(part) if isinstance(found, Mapping) else None
    if found is None and provider.groups:
        _explain_missing_groups(provider, claims)
    groups = [
        str(each) for each in (found if isinstance(found, list) else [found]) if isinstance(each, str | int)
    ]
    return next((role for group, role in provider.groups if group in groups), provider.default_role)


def _preferred_name(claims: Mapping[str, Any]) -> str:
    preferred = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
    return re.sub(r"[^\w.@+-]", "_", preferred)[:140]


def _free_username(claims: Mapping[str, Any]) -> str:
    """Never that of an existing user, whom the provider could otherwise impersonate."""
    base = _preferred_name(claims)
    names = (f"{base}-{number}" if number > 1 else base for number in count(1))
    return next(name for name in names if not User.named_like(name))


def admit(provider: SignOn, claims: Mapping[str, Any]) -> User:
    """Creates or updates the user. Raises ForbiddenError, after ending their other logins if they have no role."""
    identity, role = digest(f"{provider.issuer}\n{claims['sub']}"), role_from(provider, claims)
    actor = Principal(f"sign-on {provider}", Role.ADMIN)
    with transaction.atomic():
        user = User.objects.filter(identity=identity).first()
        if user is None and role:
            user = User(username=_free_username(claims), identity=identity, sign_on=provider, role=role)
            save_user(actor, user)
        elif user and role != user.role:
            take_providers_role(actor, user, role)
    if user is None or not role:
        raise ForbiddenError("None of your groups has a role in Busboard. Ask an admin.")
    if not user.is_active:
        raise ForbiddenError("An admin has deactivated your user in Busboard.")
    return user
