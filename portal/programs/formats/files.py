"""A program's files: YAML, XML, and a Python script. It needs no installation."""

from pathlib import Path
from pprint import pformat
from textwrap import indent

from bus.codecs import preview
from bus.programs.definition import Content, Part, Program, ProgramError
from bus.text.encodings import Charset
from bus.text.sizes import size_text
from portal.configuration.items import MAX_FILE_BYTES, Source, decode_text
from portal.programs.formats.xml_files import read_xml, write_xml
from portal.programs.formats.yaml_files import PARTS, read_yaml, write_yaml


def read_program_file(
    data: bytes, file_name: str, folder: Path | None = None, name: str = "", charset: Charset | None = None
) -> Program:
    if len(data) > MAX_FILE_BYTES:
        raise ProgramError(
            f"{file_name} is larger than {size_text(MAX_FILE_BYTES)}; keep its messages in a file of their own"
        )
    if file_name.lower().endswith(".xml") or data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return read_xml(data, file_name, charset)
    return read_yaml(Source(file_name, decode_text(data, file_name, charset), folder, charset), name)


def _call(part: Part) -> str:
    lines = []
    for key, value in part.given().items():
        if key == "base64" and isinstance(part, Content):
            lines.append(f"# {preview(part.payload(), 200).text!a}")
        if key in PARTS:
            calls = "".join(f"{_call(each)},\n" for each in getattr(part, key))
            lines.append(f"{key}=[\n{indent(calls, '    ')}],")
        else:
            lines.append(f"{key}={pformat(value, width=100, sort_dicts=False)},")
    arguments = "".join(f"{line}\n" for line in lines)
    return f"{type(part).__name__}(\n{indent(arguments, '    ')})"


def write_script(program: Program) -> str:
    classes = sorted(
        {"Program", "run"} | {model.__name__ for key, model in PARTS.items() if getattr(program, key)}
    )
    return (
        f'"""A Busboard {program.kind}. Run it with the Python that Busboard is installed in."""\n\n'
        f"import sys\n\nfrom portal.client.programs import {', '.join(classes)}\n\n"
        f"program = {_call(program)}\n\n"
        'if __name__ == "__main__":\n    sys.exit(run(program))\n'
    )


WRITERS = {"yaml": write_yaml, "xml": write_xml, "py": write_script}
