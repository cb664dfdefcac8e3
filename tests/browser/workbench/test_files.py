"""Files that are not in UTF-8, and messages that have a key, on their ways in."""

from playwright.sync_api import expect

from bus.message import Message, Origin
from tests.support.installation import unique

WORDS = "Заказ принят в Москве"
ROWS = f"subject,text,key\norders.new,{WORDS},A-7\n".encode("cp1251")


def upload(name, content):
    return {"name": name, "mimeType": "text/plain", "buffer": content}


def test_the_editor_asks_about_a_guessed_encoding_and_keeps_a_key(page):
    page.goto("/workbench")
    page.get_by_role("button", name="New list").click()
    page.get_by_label("Message file").set_input_files(upload("orders.csv", ROWS))
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(f"Read as windows-1251: orders.new,{WORDS}")
    dialog.get_by_label("Encoding").fill("cp1252")
    expect(dialog).to_contain_text("Read as cp1252: orders.new,Çàêàç")
    dialog.get_by_role("button", name="Read the file").click()
    expect(page.get_by_text("Çàêàç").first).to_be_visible()
    expect(page.get_by_label("Key", exact=True)).to_have_value("A-7")
    page.get_by_role("button", name="Remove the key").click()
    expect(page.get_by_label("Key", exact=True)).to_be_hidden()


def test_a_recording_says_how_its_file_was_read(page):
    page.goto("/workbench?view=recordings")
    page.get_by_role("button", name="Upload a file").click()
    dialog = page.get_by_role("dialog")
    dialog.locator("[type=file]").set_input_files(upload(f"{unique('orders')}.csv", ROWS))
    expect(dialog).to_contain_text("Read as windows-1251")
    expect(dialog.get_by_role("table", name="As they would be stored")).to_contain_text(WORDS)
    dialog.get_by_role("button", name="Upload", exact=True).click()
    expect(page.get_by_role("alert").filter(has_text="Uploaded 1 message")).to_contain_text("windows-1251")


def test_the_admin_reads_a_file_in_its_encoding(page):
    page.goto("/admin/metrics/schema/add/")
    text = f'<schema description="{WORDS}"/>'
    page.locator("input[type=file]").set_input_files(upload("schema.txt", text.encode("cp1251")))
    expect(page.locator("#id_xml")).to_have_value(text)
    expect(page.get_by_text("Read as windows-1251")).to_be_visible()
    page.get_by_label("Encoding of the file").fill("cp1252")
    page.keyboard.press("Enter")
    expect(page.locator("#id_xml")).to_have_value(text.encode("cp1251").decode("cp1252"))


def test_the_detail_pane_shows_the_key_origin_and_producers_time(traffic, installation):
    message = Message("prices", key=b"A-7", origin=Origin(3, 42), produced_us=1772982245000000, is_null=True)
    installation.publish(traffic.bus, message)
    traffic.open(subject="prices")
    traffic.page.get_by_test_id("message-row").click()
    facts = traffic.page.locator(".detail-facts")
    for text in ("KeyA-7", "Originpartition 3, offset 42", "Produced2026-03-08", "null"):
        expect(facts).to_contain_text(text)
