import secrets
from collections import Counter
from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

from portal.accounts.models import name_key


def fill(apps: Any, schema_editor: Any) -> None:
    """Twins such as sue and Sue both stay, under their own names."""
    seen: Counter[str] = Counter()
    for user in apps.get_model("accounts", "User").objects.order_by("pk"):
        user.name_key = name_key(user.username)
        user.twin = seen[user.name_key]
        seen[user.name_key] += 1
        user.session_salt = "" if user.is_active else secrets.token_hex(16)
        user.save()
    apps.get_model("accounts", "LoginLink").objects.filter(user__is_active=False).delete()


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_roles_and_sign_on")]

    operations = [
        migrations.AddField(
            "user", "name_key", models.CharField(default="", editable=False, max_length=64), preserve_default=False
        ),
        migrations.AddField("user", "twin", models.PositiveIntegerField(default=0, editable=False)),
        migrations.AddField("user", "session_salt", models.CharField(blank=True, editable=False, max_length=32)),
        migrations.AlterField(
            "user",
            "is_active",
            models.BooleanField(
                default=True,
                help_text="Turning this off ends the user's logins, login link and tokens for good.",
                verbose_name="active",
            ),
        ),
        migrations.AddField(
            "token",
            "user",
            models.ForeignKey(
                blank=True,
                help_text="It is revoked when this user is deactivated or deleted. Choose nobody for a service's token.",
                limit_choices_to={"is_active": True},
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                to=settings.AUTH_USER_MODEL,
                verbose_name="belongs to",
            ),
        ),
        migrations.RunPython(fill, migrations.RunPython.noop),
    ]
