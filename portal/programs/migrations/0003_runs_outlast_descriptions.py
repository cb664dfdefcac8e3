import hashlib
import json
from typing import Any

from django.db import migrations


def _key(program: Any, settings: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps([settings, program.secrets]).encode()).hexdigest()
    return f"{digest[:16]} {program.starts}"


def leave_descriptions_out_of_keys(apps: Any, schema_editor: Any) -> None:
    """Otherwise a publisher that has finished would be taken for a changed one, and send again."""
    runs = apps.get_model("programs", "Run").objects.using(schema_editor.connection.alias)
    for run in runs.select_related("program"):
        program = run.program
        if run.key == _key(program, program.settings):
            settings = {key: value for key, value in program.settings.items() if key != "description"}
            runs.filter(pk=run.pk).update(key=_key(program, settings))


class Migration(migrations.Migration):
    dependencies = [("programs", "0002_settings_in_specs")]

    operations = [migrations.RunPython(leave_descriptions_out_of_keys)]
