"""The `roles` and `sign_on` sections of the YAML."""

from collections.abc import Iterator
from typing import Any

from portal.accounts.models import RestrictedRole, SignOn
from portal.accounts.restrictions import GRANTED
from portal.accounts.roles import Role
from portal.configuration.items import Item
from portal.configuration.sections import SECTIONS, Section
from portal.core.errors import ParameterError
from portal.governance import providers, rules

_TEXTS = ("label", "scopes", "groups_claim", "default_role")


def _read_role(item: Item) -> RestrictedRole:
    name = item.name()
    role = RestrictedRole.objects.filter(name=name).first() or RestrictedRole(name=name)
    levels = [Role.VIEWER.value, Role.OPERATOR.value]
    role.level = item.choice("level", levels, name if name in levels else levels[0])
    role.description = item.text("description", "")
    buses = rules.read_bus_rules(item.items("buses", f"{item.label}: buses"))
    masks = rules.read_masks(item.items("masks", f"{item.label}: masks"))
    grants = {str(what): item.texts(what) or [] for what in GRANTED}
    item.refuse_unknown_keys()
    try:
        rules.set_rules(role, buses, masks, grants)
    except ParameterError as error:
        raise item.error(error.part, str(error)) from None
    return role


def _export_roles() -> Iterator[dict[str, Any]]:
    for role in RestrictedRole.objects.all():
        described = {"description": role.description} if role.description else {}
        yield {"name": role.name, "level": role.level, **described, **rules.shown_rules(role)}


def _read_provider(item: Item) -> SignOn:
    name, usual = item.name(), SignOn()
    provider = SignOn.objects.filter(name=name).first() or SignOn(name=name)
    provider.client_id, provider.enabled = item.text("client_id"), item.flag("enabled", True)
    provider.basic_auth = item.flag("basic_auth", False)
    for key in _TEXTS:
        setattr(provider, key, item.text(key, getattr(usual, key)))
    secret = item.optional_text(providers.SECRET)
    issuer, groups = item.text("issuer"), item.pairs("groups") or []
    item.refuse_unknown_keys()
    try:
        providers.configure(provider, issuer, secret, groups)
    except ParameterError as error:
        raise item.error(error.part, str(error)) from None
    return provider


def _export_providers() -> Iterator[dict[str, Any]]:
    usual = SignOn()
    for provider in SignOn.objects.all():
        yield {
            "name": provider.name,
            "issuer": provider.issuer,
            "client_id": provider.client_id,
            **({providers.SECRET: secret} if (secret := providers.shown_secret(provider)) else {}),
            **{
                key: getattr(provider, key)
                for key in (*_TEXTS, "basic_auth")
                if getattr(provider, key) != getattr(usual, key)
            },
            "groups": dict(provider.groups),
            "enabled": provider.enabled,
        }


SECTIONS.register(Section("roles", "role", _read_role, _export_roles))
SECTIONS.register(Section("sign_on", "sign-on provider", _read_provider, _export_providers))
