import re
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from portal.configuration.services import SERVICES
from portal.configuration.specs import reference_table

_TABLE = re.compile(r"(<!-- settings: (\w+) -->\n)(?:\|.*\n)*")


def with_tables(page: str) -> str:
    specs = {service.section: service.spec for service in SERVICES}
    return _TABLE.sub(lambda found: f"{found[1]}{reference_table(specs[found[2]])}\n", page)


class Command(BaseCommand):
    help = "Writes each spec's table into docs/, below its line `<!-- settings: SECTION -->`."

    def handle(self, *args: Any, **options: Any) -> None:
        for page in Path("docs").glob("*.md"):
            page.write_text(with_tables(page.read_text(encoding="utf-8")), encoding="utf-8")
