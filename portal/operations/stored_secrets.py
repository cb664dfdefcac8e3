"""Everything in SQL that is encrypted with the secret key."""

from collections.abc import Iterator

from django.apps import apps
from django.apps.registry import Apps


def stored_secrets(models: Apps = apps) -> Iterator[tuple[str, str]]:
    """Whose each is, and its encrypted text."""
    for model in models.get_models():
        names = [field.name for field in model._meta.concrete_fields]
        for column in (name for name in names if name == "secrets" or name.startswith("encrypted_")):
            rows = model._base_manager.exclude(**{column: ""})
            for name, stored in rows.values_list("name" if "name" in names else "pk", column):
                yield f"{model._meta.verbose_name} {name}", stored
