import hashlib
import secrets
from datetime import timedelta
from typing import Any, ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.utils import timezone

from portal.accounts.roles import Principal, Role
from portal.installation import running_url

ROLE_CHOICES = [
    (Role.VIEWER.value, "Viewer: reads"),
    (Role.OPERATOR.value, "Operator: also publishes"),
    (Role.ADMIN.value, "Admin: also configures"),
]


def digest(secret: str) -> str:
    """Tokens and links are long and random, so a quick hash protects them."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    role = models.CharField(max_length=16, choices=ROLE_CHOICES, default=Role.VIEWER.value)
    is_active = models.BooleanField("active", default=True, help_text="An inactive user cannot log in.")

    objects: ClassVar[BaseUserManager["User"]] = BaseUserManager()

    USERNAME_FIELD = "username"

    @property
    def principal(self) -> Principal:
        return Principal(self.username, Role(self.role))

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
    role = models.CharField(max_length=16, choices=ROLE_CHOICES, default=Role.VIEWER.value)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name

    @property
    def principal(self) -> Principal:
        return Principal(f"token {self.name}", Role(self.role))

    def issue(self) -> str:
        """Saves the token and returns its secret, which cannot be had again."""
        secret = f"bb_{secrets.token_urlsafe(32)}"
        self.digest = digest(secret)
        self.save()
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

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "audit list"

    def __str__(self) -> str:
        return f"{self.actor} {self.action} {self.target}"
