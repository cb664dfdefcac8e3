from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.db.models import Model

from bus.subjects import SubjectError
from portal.accounts.models import RestrictedRole, SignOn, Token, User, validate_role
from portal.accounts.restrictions import EVERY_BUS, GRANTED, Restriction
from portal.accounts.roles import Role
from portal.accounts.services import are_the_last_admins, delete_users
from portal.buses.models import Bus
from portal.configuration.changes import Change
from portal.configuration.plans import Reference
from portal.configuration.services import SERVICES, Service, admin_address
from portal.configuration.specs import refusal
from portal.core import encryption
from portal.core.names import suggestion
from portal.governance.specs import RoleSpec, SignOnSpec

SECRET = "client_secret"
_RULES = ("buses", "masks", *GRANTED)


def _check_patterns(setting: str, bus_name: str, patterns: Mapping[str, Sequence[str] | None]) -> None:
    """A mistake in a mask's would show what it should hide."""
    bus = Bus.objects.filter(name=bus_name).first()
    if not bus and bus_name != EVERY_BUS:
        fix = suggestion(bus_name, known) if (known := list(map(str, Bus.objects.all()))) else "add it"
        raise refusal(setting, f"bus: there is no bus {bus_name!r}; {fix}")
    for key, given in patterns.items():
        for pattern in given or ():
            if not bus:
                raise refusal(setting, f"{key}: each kind of bus has patterns of its own; name the bus")
            try:
                bus.syntax.check_pattern(pattern)
            except SubjectError as error:
                raise refusal(setting, f"{key}: {error}") from None


class Roles(Service[RoleSpec, RestrictedRole]):
    spec, model, noun, section = RoleSpec, RestrictedRole, "role", "roles"
    is_confidential = True

    def fill(self, row: RestrictedRole, spec: RoleSpec) -> None:
        super().fill(row, spec)
        for access in spec.buses:
            _check_patterns("buses", access.bus, access.model_dump(exclude={"bus"}))
        for mask in spec.masks:
            _check_patterns("masks", mask.bus, {"subject": [mask.subject] if mask.subject else []})
        named = {each.bus for each in spec.buses} | {each.bus for each in spec.masks}
        kinds = list(Bus.objects.filter(name__in=named).values_list("name", "kind"))
        row.restriction = msgspec.convert(
            spec.model_dump(include=set(_RULES)) | {"kinds": kinds}, Restriction
        )

    def values(self, row: RestrictedRole) -> dict[str, Any]:
        return super().values(row) | {key: row.rules[key] for key in _RULES if key in row.rules}

    def users(self, rows: Sequence[RestrictedRole]) -> list[Reference]:
        names = {row.name for row in rows} - set(Role)
        users: list[tuple[str, Model, str]] = [
            *(("user", each, each.role) for each in User.objects.filter(role__in=names)),
            *(("token", each, each.role) for each in Token.objects.filter(role__in=names)),
            *(
                ("sign-on provider", each, role)
                for each in SignOn.objects.all()
                for role in names & {each.default_role, *(role for _, role in each.groups)}
            ),
        ]
        return [
            Reference(f"{noun} {row}", f"role {role}", href=admin_address(row)) for noun, row, role in users
        ]


class SignOnProviders(Service[SignOnSpec, SignOn]):
    spec, model, noun, section = SignOnSpec, SignOn, "sign-on provider", "sign_on"
    is_confidential = True

    def fill(self, row: SignOn, spec: SignOnSpec) -> None:
        try:
            for role in spec.groups.values():
                validate_role(role)
        except ValidationError as error:
            raise refusal("groups", error.messages[0]) from None
        kept = encryption.STORED if row.encrypted_secret else ""
        given = {SECRET: kept if spec.client_secret is None else spec.client_secret}
        try:
            row.encrypted_secret = encryption.updated(
                row.encrypted_secret, given, [row.issuer], [spec.issuer]
            )
        except encryption.SecretError as error:
            raise refusal(SECRET, str(error)) from None
        super().fill(row, spec)
        # As pairs, since PostgreSQL does not keep the order of an object's keys.
        row.groups = [list(pair) for pair in spec.groups.items()]

    def values(self, row: SignOn) -> dict[str, Any]:
        return super().values(row) | encryption.shown(row.encrypted_secret) | {"groups": dict(row.groups)}

    def users(self, rows: Sequence[SignOn]) -> list[Reference]:
        people = User.objects.filter(sign_on__in=rows)
        return (
            [
                Reference(f"the only admin, {each}", f"{self.noun} {each.sign_on}")
                for each in people
                if each.is_staff
            ]
            if are_the_last_admins(people)
            else []
        )

    def remove(self, change: Change, rows: Sequence[SignOn]) -> None:
        """With their users."""
        if not self.users(rows):
            delete_users(change.principal, list(User.objects.filter(sign_on__in=rows)))
        super().remove(change, rows)


ROLES, SIGN_ON_PROVIDERS = Roles(), SignOnProviders()
SERVICES.register(ROLES)
SERVICES.register(SIGN_ON_PROVIDERS)
