import re
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from portal.configuration.services import SERVICES
from portal.configuration.specs import listed_spec, reference_table, type_of

_TABLE = re.compile(r"(<!-- settings: ([\w.]+) -->\n)(?:\|.*\n)*")


def with_tables(page: str) -> str:
    specs = {service.section: service.spec for service in SERVICES}
    # SECTION.KEY is for the items of one of its lists.
    specs |= {
        f"{section}.{name}": element
        for section, spec in specs.items()
        for name, info in spec.model_fields.items()
        if (element := listed_spec(type_of(info)))
    }
    return _TABLE.sub(lambda found: f"{found[1]}{reference_table(specs[found[2]])}\n", page)


class Command(BaseCommand):
    help = "Writes each spec's table into docs/, below its line `<!-- settings: SECTION -->`."

    def handle(self, *args: Any, **options: Any) -> None:
        for page in Path("docs").glob("*.md"):
            page.write_text(with_tables(page.read_text(encoding="utf-8")), encoding="utf-8")
