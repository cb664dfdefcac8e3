import base64
from pathlib import Path

import pytest
from playwright.sync_api import expect

from bus.codecs import decode
from bus.fields import walk
from bus.files import read_messages
from bus.message import Message
from tests.support.installation import unique
from tests.support.waiting import wait_for

RECORDING = Path(__file__).parents[4] / "shared/rendezvous/recording/sf-bug-1614078.rbz"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def heard(installation, bus, count):
    """The last payload that the bus's listener got."""
    installation.wait_for_bus(bus, received=count)
    newest = installation.get_all(f"/buses/{bus}/messages")[0]["id"]
    return installation.api.get(f"/buses/{bus}/messages/{newest}/raw").content


@pytest.mark.skipif(not RECORDING.exists(), reason="needs the shared Rendezvous recording")
def test_one_nested_field_of_a_recording_is_edited_and_sent(page, installation):
    bus, original = installation.add_bus(), next(read_messages(RECORDING)).payload
    page.goto("/workbench")
    press(page, "New list")
    page.get_by_label("Message file").set_input_files(RECORDING)
    expect(page.get_by_label("Position")).to_have_text("1 of 5")
    page.get_by_label("Find", exact=True).fill("szeventid")
    press(page, "Find again")
    form = page.get_by_role("group", name="Field")
    expect(form.get_by_label("Name")).to_have_value("szEventID_GENKEY")
    press(page, "Find again")
    expect(page.get_by_label("Position")).to_have_text("3 of 5")
    press(page, "First message")
    press(page, "Find again")
    expect(form.get_by_label("Value")).to_have_value("4504125")

    page.get_by_label("Bus", exact=True).select_option(bus)
    form.get_by_label("Value").fill("7777777")
    press(page, "Send")  # with no Apply before it
    sent = heard(installation, bus, 1)
    assert sent == original.replace(b"4504125", b"7777777")
    assert [node.depth for node in walk(decode(sent).fields) if node.field.value == "7777777"] == [2]

    press(page, "Duplicate the message")
    form_value = page.get_by_label("Value of ^ver^")
    form_value.fill("99999")
    form_value.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("write a whole number from -32768 to 32767")
    form_value.fill("31")
    press(page, "Compare")
    expect(page.get_by_label("Result")).to_have_text("1 difference")
    press(page, "New rules")
    page.get_by_label("Name of the rules").fill(unique("rules"))
    page.get_by_label("Paths to ignore").fill("^ver^")
    press(page, "Save the rules")
    expect(page.get_by_label("Result")).to_have_text("No differences")
    press(page, "Close")

    for _ in range(3):
        press(page, "Undo")
    expect(page.get_by_label("Position")).to_have_text("1 of 5")
    press(page, "Send")
    assert heard(installation, bus, 2) == original
    page.get_by_label("Message file").set_input_files(RECORDING)
    press(page, "Insert after the selection")
    expect(page.get_by_label("Position")).to_have_text("2 of 10")


def test_a_message_from_traffic_is_edited_saved_and_meets_a_conflict(page, installation):
    bus, name = installation.add_bus(), unique("list")
    installation.publish(bus, Message("orders.new", b'{"px":5.0,"qty":5}'))
    page.goto(f"/traffic?bus={bus}")
    page.get_by_test_id("message-row").filter(has_text='"qty"').click()
    press(page, "Edit and resend")
    press(page, "Add a field")
    page.get_by_role("menuitem", name="BOOL").click()
    page.get_by_role("group", name="Field").get_by_label("Name").fill("rush")
    press(page, "Send")
    assert heard(installation, bus, 2) == b'{"px":5.0,"qty":5,"rush":false}'

    expect(page.get_by_label("Outcome")).to_contain_text("Sent to")
    # The second half of a double click, which comes after the answer.
    again = "new MouseEvent('click', {detail: 2, bubbles: true, cancelable: true})"
    send = page.get_by_role("button", name="Send", exact=True)
    assert not send.evaluate(f"(button) => button.dispatchEvent({again})")

    page.get_by_role("treeitem").first.click()
    quantity = page.get_by_label("Value of qty")
    quantity.fill("many")
    quantity.blur()
    expect(page.get_by_role("alert")).to_contain_text("write a number")
    send.click()
    expect(page.get_by_label("Outcome")).to_contain_text("An edit is refused")
    press(page, "Discard the edit")
    expect(quantity).to_have_value("5")

    page.get_by_role("link", name="Traffic").click()
    page.go_back()
    expect(page.get_by_role("treeitem").last).to_contain_text("rush")
    press(page, "Save")
    page.get_by_role("dialog").get_by_label("Name").fill(name)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=name)).to_be_visible()

    page.get_by_role("tab", name="Source").click()
    page.get_by_role("textbox", name="Source").fill('{"px": 6}')
    press(page, "Save")
    expect(page.get_by_text("Unsaved changes")).to_be_hidden()
    wait_for(lambda: installation.get(f"/lists/{name}")["version"] == 2)
    saved = installation.get(f"/lists/{name}")
    assert base64.b64decode(saved["messages"][0]["payload"]) == b'{"px": 6}'
    saved["messages"][0]["subject"] = "orders.theirs"
    installation.api.put(f"/lists/{name}", json=saved)
    page.get_by_label("Subject", exact=True).fill("orders.changed")
    press(page, "Save")
    expect(page.get_by_role("dialog").get_by_role("cell")).to_contain_text(
        ["orders.theirs", "orders.changed"]
    )
    press(page, "Take the stored version")
    expect(page.get_by_label("Subject", exact=True)).to_have_value("orders.theirs")

    publisher = {"kind": "publisher", "name": name, "bus": bus, "message_list": name}
    installation.api.put(f"/programs/{name}", json={"program": publisher})
    press(page, "Delete")
    expect(page.get_by_role("region", name="Lost")).to_contain_text(f"program {name} loses list {name}")
    press(page, "Cancel")
    press(page, "Remove the message")
    press(page, "Save")
    expect(page.get_by_role("region", name="Lost")).to_contain_text("loses its 1 message")
    press(page, "Keep editing")
    assert len(installation.get(f"/lists/{name}")["messages"]) == 1
    with page.expect_event("dialog") as warning:
        page.close(run_before_unload=True)
    warning.value.accept()
