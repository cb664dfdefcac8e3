import hashlib
import secrets
import unicodedata
from datetime import timedelta
from typing import Any, ClassVar

import msgspec
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.hashers import make_password
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac

from portal.accounts.restrictions import Restriction
from portal.accounts.roles import Principal, Role
from portal.core.db.validators import validate_name
from portal.core.installation import running_url

ROLE_CHOICES = [
    (Role.VIEWER.value, "Viewer: reads"),
    (Role.OPERATOR.value, "Operator: also publishes"),
    (Role.ADMIN.value, "Admin: also configures"),
]


def digest(secret: str) -> str:
    """Tokens and links are long and random, so a quick hash protects them."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def name_key(username: str) -> str:
    """The same for names that differ only in letter case. SQLite's own comparison knows only ASCII."""
    return digest(unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", username).casefold()))


class RestrictedRole(models.Model):
    """One named viewer or operator restricts that built-in role."""

    name = models.CharField(max_length=64, unique=True, validators=[validate_name])
    level = models.CharField(max_length=16, default=Role.VIEWER.value)
    description = models.CharField(max_length=300, blank=True)
    rules = models.JSONField(default=dict, blank=True)

    class Meta:
        ordering = ["name"]
        verbose_name = "role"

    def __str__(self) -> str:
        return self.name

    @property
    def restriction(self) -> Restriction:
        return msgspec.convert(self.rules, Restriction)

    @restriction.setter
    def restriction(self, restriction: Restriction) -> None:
        self.rules = msgspec.json.decode(msgspec.json.encode(restriction))


def role_choices() -> list[tuple[str, str]]:
    restricted = {
        each.name: f"{each.name}: a restricted {each.level}" for each in RestrictedRole.objects.all()
    }
    return list((dict(ROLE_CHOICES) | restricted).items())


def validate_role(name: str) -> None:
    if name not in (known := dict(role_choices())):
        raise ValidationError(f"there is no role {name!r}; use one of {', '.join(known)}")


def _principal(name: str, role_name: str) -> Principal:
    """Blocks on SQL."""
    restricted = None if role_name == Role.ADMIN else RestrictedRole.objects.filter(name=role_name).first()
    if restricted:
        return Principal(name, Role(restricted.level), restricted.restriction, role_name)
    if role_name in list(Role):
        return Principal(name, Role(role_name))
    return Principal(name, Role.VIEWER, Restriction(), role_name)  # its role is gone


class SignOn(models.Model):
    """An OpenID Connect provider."""

    name = models.CharField(max_length=64, unique=True, validators=[validate_name])
    label = models.CharField(max_length=100, blank=True)
    issuer = models.CharField(max_length=300)
    client_id = models.CharField(max_length=300)
    encrypted_secret = models.TextField(blank=True)
    basic_auth = models.BooleanField(default=False)
    scopes = models.CharField(max_length=300, default="openid profile email")
    groups_claim = models.CharField(max_length=200, default="groups")
    groups = models.JSONField(default=list, blank=True)  # [group, role] pairs; the first that fits applies
    default_role = models.CharField(max_length=64, blank=True, validators=[validate_role])
    enabled = models.BooleanField(default=True)

    class Meta:
        ordering = ["name"]
        verbose_name = "sign-on provider"

    def __str__(self) -> str:
        return self.name

    def save(self, **options: Any) -> None:
        super().save(**options)
        if not self.enabled:
            # Sessions are bound to the password, and each unusable one is new.
            User.objects.filter(sign_on=self).update(password=make_password(None))
            LoginLink.objects.filter(user__sign_on=self).delete()


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    role = models.CharField(max_length=64, default=Role.VIEWER.value, validators=[validate_role])
    is_active = models.BooleanField(
        "active",
        default=True,
        help_text="Turning this off ends the user's logins, login link and tokens for good.",
    )
    sign_on = models.ForeignKey(SignOn, models.CASCADE, null=True, editable=False, verbose_name="sign-on")
    # The digest of the provider's issuer and its own id for this person.
    identity = models.CharField(max_length=64, unique=True, null=True, editable=False)
    name_key = models.CharField(max_length=64, editable=False)
    # Above 0 only for a name that had a twin in another letter case before those were refused.
    twin = models.PositiveIntegerField(default=0, editable=False)
    # Sessions are bound to it, so that those from before a deactivation stay ended.
    session_salt = models.CharField(max_length=32, blank=True, editable=False)

    objects: ClassVar[BaseUserManager["User"]] = BaseUserManager()

    USERNAME_FIELD = "username"

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name_key", "twin"], name="one_user_for_a_name")]

    def save(self, **options: Any) -> None:
        if self.name_key != (key := name_key(self.username)):
            self.name_key, self.twin = key, 0
        if not self.is_active:
            self.session_salt = secrets.token_hex(16)
        if {"username", "is_active"} & set(fields := options.get("update_fields") or ()):
            options["update_fields"] = {*fields, "name_key", "twin", "session_salt"}
        with transaction.atomic():
            super().save(**options)
            if not self.is_active:
                LoginLink.objects.filter(user=self).delete()
                Token.objects.filter(user=self).delete()

    @classmethod
    def named_like(cls, username: str) -> "User | None":
        return cls.objects.filter(name_key=name_key(username)).order_by("twin").first()

    def clean(self) -> None:
        super().clean()
        if self.name_key != name_key(self.username) and (other := self.named_like(self.username)):
            problem = f"The user {other} already exists, and letter case does not count. Choose another name."
            raise ValidationError({"username": problem})

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        usual: str = super()._get_session_auth_hash(secret)  # type: ignore[misc]
        return (
            salted_hmac(self.session_salt, usual, secret, algorithm="sha256").hexdigest()
            if self.session_salt
            else usual
        )

    @property
    def principal(self) -> Principal:
        return _principal(self.username, self.role)

    def login_link(self) -> str:
        return f"{running_url()}/login/{LoginLink.issue(self)}"

    # Django's admin asks these three; the role answers them all.
    @property
    def is_staff(self) -> bool:
        return self.is_active and self.role == Role.ADMIN

    def has_perm(self, perm: str, obj: Any = None) -> bool:
        return self.is_staff

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_staff


class Token(models.Model):
    name = models.CharField(max_length=100, help_text="Who or what uses it. The audit list shows this name.")
    role = models.CharField(max_length=64, default=Role.VIEWER.value, validators=[validate_role])
    user = models.ForeignKey(
        User,
        models.CASCADE,
        null=True,
        blank=True,
        limit_choices_to={"is_active": True},
        verbose_name="belongs to",
        help_text="It is revoked when this user is deactivated or deleted. Choose nobody for a service's token.",
    )
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name

    @property
    def principal(self) -> Principal:
        return _principal(f"token {self.name}", self.role)

    def draw_secret(self) -> str:
        """Only its digest is kept."""
        secret = f"bb_{secrets.token_urlsafe(32)}"
        self.digest = digest(secret)
        return secret


class LoginLink(models.Model):
    LIFETIME = timedelta(hours=12)

    user = models.OneToOneField(User, on_delete=models.CASCADE)
    digest = models.CharField(max_length=64, unique=True)
    expires = models.DateTimeField()

    @classmethod
    def issue(cls, user: User) -> str:
        """Returns the secret of a new link, which replaces the user's earlier one."""
        secret = secrets.token_urlsafe(24)
        expires = timezone.now() + cls.LIFETIME
        cls.objects.update_or_create(user=user, defaults={"digest": digest(secret), "expires": expires})
        return secret

    @classmethod
    def redeem(cls, secret: str) -> User | None:
        links = cls.objects.filter(digest=digest(secret), expires__gt=timezone.now(), user__is_active=True)
        link = links.select_related("user").first()
        # Of two requests at once, only one deletes the row.
        return link.user if link and links.delete()[0] else None


class LoginAttempt(models.Model):
    """Kept until it succeeds or is too old to count."""

    username = models.CharField(max_length=150, db_index=True)
    address = models.CharField(max_length=64, db_index=True)
    time = models.DateTimeField(auto_now_add=True)


class AuditEntry(models.Model):
    time = models.DateTimeField(auto_now_add=True, db_index=True)
    actor = models.CharField(max_length=200)
    action = models.CharField(max_length=32)
    target = models.CharField(max_length=200)
    detail = models.TextField(blank=True)
    # For a change to the configuration: what ties its entries together, and JSON from which it is reverted.
    change = models.CharField(max_length=32, blank=True, db_index=True)
    record = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "audit list"

    def __str__(self) -> str:
        return f"{self.actor} {self.action} {self.target}"
