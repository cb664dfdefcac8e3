import base64
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from portal.accounts.models import AuditEntry, User
from portal.accounts.roles import Principal, Role
from portal.buses.models import ProtobufSchema
from portal.configuration import sections
from portal.configuration.items import ConfigurationError, Source
from tests.support.protobuf import PROTOS, SHOP

pytestmark = pytest.mark.django_db

ADMIN = Principal("tester", Role.ADMIN)
ADD = "/admin/traffic/protobufschema/add/"
YAML = """protobuf:
  - name: shop
    bus: local
    descriptor_set_file: shop.desc
    bindings: [{subject: "orders.>", type: Order}]
"""


def apply(text, folder=PROTOS):
    return sections.apply(ADMIN, [Source("a.yaml", text, folder)]).results["Protobuf schema shop"]


def test_schema_is_applied_audited_and_exported_whole():
    results = [apply(text) for text in (YAML, YAML, YAML.replace(">", "*"))]
    assert results == ["created", "unchanged", "changed"]
    changed, created = (entry.detail for entry in AuditEntry.objects.all())
    assert (changed.startswith("bindings: "), changed.endswith("; from a.yaml"), created) == (
        True,
        True,
        "from a.yaml",
    )
    exported = sections.export(ADMIN)
    ProtobufSchema.objects.all().delete()
    assert apply(exported, folder=None) == "created"
    schema = ProtobufSchema.objects.get()
    assert (schema.descriptor_set, schema.bindings) == (SHOP, [["orders.*", "shop.Order"]])


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("local", "locl", "line 3.*did you mean local"),
        ("shop.desc", "shop.proto", "line 4.*this is .proto source"),
        ("shop.desc", "absent.desc", "line 4.*absent.desc cannot be read"),
        ("_set_file", "_set", "line 4.*is not Base64; give a path as descriptor_set_file"),
        ("Order}", "shop.Ordr}", "line 5.*did you mean shop.Order"),
        ("orders.>", ">.orders", "line 5.*put it last"),
        ("}]", '}, {subject: "orders.>", type: Amount}]', "line 5.*already bound"),
        ('{subject: "orders.>", type: Order}', "", "line 5.*at least one"),
    ],
)
def test_mistake_names_its_line_and_its_fix(old, new, problem):
    with pytest.raises(ConfigurationError, match=problem):
        apply(YAML.replace(old, new))
    assert not ProtobufSchema.objects.exists()


def test_request_cannot_name_a_file():
    with pytest.raises(ConfigurationError, match="only `busboard apply` reads files"):
        apply(YAML, folder=None)


@pytest.fixture
def post(client, settings):
    settings.STORAGES = {"staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"}}
    client.force_login(User.objects.create(username="ada", role=Role.ADMIN))

    def post(url, bindings, content=None, **more):
        form = {"name": "shop", "bus": "local", "bindings": bindings, **more}
        return client.post(
            url, form | ({"descriptor_set": SimpleUploadedFile("a", content)} if content else {})
        )

    return post


def test_form_keeps_the_upload_across_a_mistake_and_a_change(post, client):
    page = post(ADD, "orders.> shop.Ordr", SHOP).text
    assert "did you mean shop.Order?" in page
    assert "The file that you chose is kept" in page
    kept = re.search(r'name="earlier_upload" value="([^"]+)"', page)[1]
    assert base64.b64decode(kept) == SHOP
    assert post(ADD, " orders.>   Order \r\n\r\nfills shop.Fill", earlier_upload=kept).status_code == 302
    change = ADD.replace("add", f"{ProtobufSchema.objects.get().pk}/change")
    page = client.get(change).text
    assert "orders.&gt; shop.Order\nfills shop.Fill" in page
    assert "shop.Order.Line" in page
    assert post(change, "fills shop.Fill").status_code == 302
    assert "fills → shop.Fill" in client.get(ADD.removesuffix("add/")).text
    assert ProtobufSchema.objects.get().descriptor_set == SHOP
    entries = AuditEntry.objects.filter(target="Protobuf schema shop")
    assert [(entry.action, entry.detail.partition(":")[0]) for entry in entries] == [
        ("change", "bindings"),
        ("create", ""),
    ]


@pytest.mark.parametrize(
    ("bindings", "content", "problem"),
    [
        ("a Order", None, "Choose the file."),
        ("a Order", (PROTOS / "shop.proto").read_bytes(), "this is .proto source"),
        ("Order", SHOP, "is one word"),
    ],
    ids=range(3),
)
def test_form_explains_a_mistake(post, bindings, content, problem):
    assert problem in post(ADD, bindings, content).text
    assert not ProtobufSchema.objects.exists()


def test_form_renames_it_to_a_free_and_valid_name(post):
    apply(YAML + YAML.removeprefix("protobuf:").replace("name: shop", "name: other").replace("orders", "x"))
    change = ADD.replace("add", f"{(pk := ProtobufSchema.objects.get(name='shop').pk)}/change")
    for name, bindings, problem in [
        ("other", "a Order", "exists"),
        ("a/b", "a Order", "not a valid name"),
        ("new", "a shop.Ordr", "did you mean"),
    ]:
        assert problem in post(change, bindings, name=name).text
        assert ProtobufSchema.objects.get(pk=pk).name == "shop"
    assert post(change, "orders.> Order", name="new").status_code == 302
    assert (ProtobufSchema.objects.get(pk=pk).name, ProtobufSchema.objects.count()) == ("new", 2)
    assert AuditEntry.objects.get(action="change").detail == "name, which was shop"
