import re

import pytest

from cep.metrics.schema import SchemaError
from cep.metrics.xml.elements import xml_text
from cep.metrics.xml.reader import read_schema
from cep.metrics.xml.writer import write_schema
from tests.support.metrics import calls_xml, services_xml

XML = services_xml()
WRAPPERS = (
    "attributes|dimensions|measurements|cubes|hierarchies|measurement-refs|function-params|retention-policies"
)
PROPERTY = '<hierarchy name="ByService"><properties><property name="{}" value="{}"/></properties>'


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(re.sub(f"</?({WRAPPERS})>", "", XML).encode(), id="no-wrappers"),
        pytest.param(re.sub(r"(</?)schema", r"\1rta-schema", XML).encode(), id="other-root"),
        pytest.param(XML.replace("<schema ", '<schema xmlns="urn:x" ').encode(), id="namespace"),
        pytest.param(
            re.sub(r"<(/?)(?=\w)", r"<\1ns:", XML).replace("schema ", 'schema xmlns:ns="urn:x" ').encode(),
            id="prefixes",
        ),
        pytest.param(XML.replace('"MINUTE"', '"minutes"').replace("LONG", "long").encode(), id="letter-case"),
        pytest.param(("\n" + XML.replace("\n", "\r\n")).encode("utf-8-sig"), id="notepad"),
        pytest.param(XML.encode("utf-16"), id="utf-16"),
        pytest.param(XML.encode("cp1252"), id="code-page"),
    ],
)
def test_spellings_give_the_same_schema(data):
    assert read_schema(xml_text(data, "a.xml")) == read_schema(XML)


@pytest.mark.parametrize(
    "xml",
    [
        XML,
        calls_xml(),
        XML.replace("<schema ", '<schema time-zone="Asia/Tokyo" description="a &lt; b" ')
        .replace('<hierarchy name="ByService">', PROPERTY.format("storage-schema", "Calls"))
        .replace('unit="DAY" frequency="1"', 'unit="QUARTER" qtrOffset="2"')
        .replace('<dimension ref="days"/>', '<dimension ref="days" exclude="Hits"/>')
        .replace('"TotalDuration" unit', '"TotalDuration" datatype="DOUBLE" depends="Hits" unit')
        .replace('time-of-day="-1"', 'time-of-day="0230"'),
    ],
    ids=["example", "all-functions", "all-settings"],
)
def test_export_reads_back(xml):
    assert read_schema(write_schema(read_schema(xml))) == read_schema(xml)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"STRING"', '"TEXT"', "line 5: .*'TEXT'; use one of STRING"),
        ('attribute-ref="service"', 'attribute-ref="servce"', "line 9: .*did you mean .?service"),
        ('timestamp" unit="DAY"', 'service" unit="DAY"', "line 10: .*a time is a TIMESTAMP, or a LONG"),
        ('"HOUR" frequency="1"', '"HOUR" frequency="0"', "line 11: .*frequency is '0'"),
        ('"HOUR" frequency="1"', '"HOUR" qtrOffset="1"', "line 11: .*applies to the unit QUARTER"),
        ("System.COUNT", "System.CONT", "line 16: .*System.COUNT"),
        ("System.COUNT", "System.SUM", "line 16: .*needs <function-param"),
        ('"Hits" unit', '"Hits" depends="Hits" unit', "line 15: .*depends on itself"),
        ('"Hits" unit', '"TotalDuration" unit', "line 18: .*also used on line 15"),
        ('compute="false"', 'compute="never"', "line 39: .*write true or false"),
        ('compute="false"', 'compte="false"', "line 39: .*compute"),
        (
            '<hierarchy name="ByService">',
            PROPERTY.format("storage-schema", "a b"),
            "line 37: .*a table's name",
        ),
        (
            '<hierarchy name="ByService">',
            PROPERTY.format("storage-datatype", "CLOB"),
            "line 37: .*applies only",
        ),
        ('<hierarchy name="ByService">', PROPERTY.format("asset-hierarchy", "true"), "line 37: .*asset-name"),
        ('time-of-day="-1"', 'time-of-day="2460"', "line 55: .*write hhmm"),
        ("</cube>", "", "line 53: .*close <cube> of line 35"),
        ("<schema ", '<!DOCTYPE s [<!ENTITY a "b">]><schema ', "line 2: .*entities are not read"),
        ("<schema ", '<schema time-zone="Mars" ', "line 2: .*Mars"),
    ],
)
def test_mistake_names_its_line_and_the_fix(old, new, message):
    with pytest.raises(SchemaError, match=message):
        read_schema(XML.replace(old, new))
