"""A restricted role's rules, read from YAML and written back. The admin's form reads the same."""

from collections.abc import Sequence
from typing import Any

import msgspec

from bus.subjects import SubjectError
from portal.accounts.models import RestrictedRole, SignOn, Token, User
from portal.accounts.restrictions import EVERY_BUS, GRANTED, BusRule, MaskRule, Restriction
from portal.accounts.roles import Role
from portal.buses.models import Bus
from portal.configuration.items import Item
from portal.core.errors import ParameterError


def _bus_name(item: Item, patterns: dict[str, Sequence[str]], default: str | None = None) -> str:
    """Checks the patterns too. A mistake in a mask's would show what it should hide."""
    if item.text("bus", default) == EVERY_BUS:
        for key in filter(patterns.get, patterns):
            raise item.error(key, "each kind of bus has patterns of its own; name the bus")
        return EVERY_BUS
    bus = item.named("bus", Bus.objects.all())
    for key, given in patterns.items():
        try:
            for pattern in given:
                bus.syntax.check_pattern(pattern)
        except SubjectError as error:
            raise item.error(key, str(error)) from None
    return bus.name


def read_bus_rules(items: Sequence[Item]) -> tuple[BusRule, ...]:
    rules: dict[str, BusRule] = {}
    for item in items:
        subjects = item.texts("subjects")
        exclude, publish = (tuple(item.texts(key) or ()) for key in ("exclude", "publish"))
        name = _bus_name(item, {"subjects": subjects or (), "exclude": exclude, "publish": publish})
        item.refuse_unknown_keys()
        if name in rules:
            raise item.error("bus", f"{name} is given twice; list its patterns in one place")
        if subjects is None and "subjects" in item.given_keys():
            raise item.error("subjects", "this is empty; give patterns, or remove the key to allow all")
        rules[name] = BusRule(name, None if subjects is None else tuple(subjects), exclude, publish)
    return tuple(rules.values())


def read_masks(items: Sequence[Item]) -> tuple[MaskRule, ...]:
    masks = []
    for item in items:
        fields, subject = item.texts("fields"), item.text("subject", "")
        bus = _bus_name(item, {"subject": [subject] if subject else []}, EVERY_BUS)
        item.refuse_unknown_keys()
        if not fields:
            raise item.error("fields", "name the fields to hide, as in `fields: [card, customer.name]`")
        for name in fields:
            if "" in name.split(".") or set(name) & set("[]*,$"):
                raise item.error(
                    "fields",
                    f"{name!r} is not a field's name; write names in a list, as in [card, customer.name]",
                )
        masks.append(MaskRule(tuple(fields), bus, subject))
    return tuple(masks)


def set_rules(
    role: RestrictedRole,
    buses: tuple[BusRule, ...],
    masks: tuple[MaskRule, ...],
    grants: dict[str, list[str]],
) -> None:
    """After its name and level are set. Raises ParameterError."""
    if role.name.lower() in list(Role) and role.name != role.level:
        fix = (
            "choose another name"
            if role.name.lower() == Role.ADMIN
            else f"give it the name and the level {role.name.lower()}"
        )
        raise ParameterError(
            "name", f"{role.name} is a built-in role, and only viewer and operator can be restricted; {fix}"
        )
    if role.level == Role.VIEWER and any(rule.publish for rule in buses):
        raise ParameterError("level", "a viewer cannot publish; make it an operator, or remove `publish`")
    for what, names in grants.items():
        for name in (name for name in names if "*" in name[:-1]):
            raise ParameterError(what, f"{name!r} has a * before its end; only the ending may be left open")
    named = {rule.bus for rule in buses} | {mask.bus for mask in masks}
    kinds = tuple(Bus.objects.filter(name__in=named).values_list("name", "kind"))
    role.restriction = Restriction(
        buses=buses,
        masks=masks,
        kinds=kinds,
        **{what: tuple(names) for what, names in grants.items()},  # type: ignore[arg-type]
    )


def shown_rules(role: RestrictedRole) -> dict[str, Any]:
    rules = msgspec.json.decode(msgspec.json.encode(role.restriction))
    return {key: rules[key] for key in ("buses", "masks", *GRANTED) if rules[key]}


def holders_of(role: RestrictedRole) -> list[str]:
    """What would be left without a role if it were deleted."""
    if role.name in list(Role):
        return []
    return [
        *(f"user {each}" for each in User.objects.filter(role=role.name)),
        *(f"token {each}" for each in Token.objects.filter(role=role.name)),
        *(
            f"sign-on provider {each}"
            for each in SignOn.objects.all()
            if role.name in (each.default_role, *(name for _, name in each.groups))
        ),
    ]
