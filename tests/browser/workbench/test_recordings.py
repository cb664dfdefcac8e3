import re

from playwright.sync_api import expect

from bus.files import read_messages
from bus.files.lines import write_line
from bus.message import Message
from tests.browser.traffic_page import json_message, numbered
from tests.support.installation import unique


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def row_of(page, name):
    return page.get_by_role("row").filter(has_text=name)


def choose(page, name, item):
    button(row_of(page, name), "More").click()
    page.get_by_role("menuitem", name=item).click()


def download(page, path):
    with page.expect_download() as started:
        button(page.get_by_role("dialog"), "Download").click()
    started.value.save_as(path)
    return path


def test_three_of_ten_messages_are_exported_and_imported_unchanged(
    traffic, installation, open_page, tmp_path
):
    page, kept, imported, picked = traffic.page, unique("kept"), unique("imported"), unique("picked")
    dialog = page.get_by_role("dialog")
    wanted = [
        Message("orders.a", b'{"px":5.0,  "qty":5}', headers=(("trace", "1"), ("trace", "2"))),
        Message("orders.b", b"\x00\xff\r\n", reply="inbox.1"),
        Message("orders.c", b""),
    ]
    others = numbered("quotes", 0, 7)
    traffic.publish(*others[:2], wanted[0], *others[2:5], *wanted[1:], *others[5:])
    traffic.open(subject="orders.>")
    expect(traffic.rows).to_have_count(3)
    times = [each.get_attribute("datetime") for each in traffic.rows.locator("time").all()]

    button(page, "Save").click()
    dialog.get_by_label("Name").fill(kept)
    button(page, "Save them").click()
    expect(dialog).to_contain_text("Saved 3 messages")
    dialog.get_by_label("Format").select_option("rbz")
    expect(page.get_by_test_id("losses")).to_contain_text("1 message: the headers were dropped")
    dialog.get_by_label("Format").select_option("jsonl")
    expect(page.get_by_test_id("losses")).to_have_text("This format loses nothing.")
    exported = download(page, tmp_path / "three.jsonl")

    traffic.rows.nth(0).click(modifiers=["ControlOrMeta"])
    traffic.rows.nth(2).click()
    page.keyboard.press("x")
    button(page, "Save 2").click()
    dialog.get_by_label("Name").fill(kept)
    button(page, "Save them").click()
    expect(dialog.get_by_label("Name")).to_have_accessible_description(re.compile("already"))
    dialog.get_by_label("Name").fill(picked)
    button(page, "Save them").click()
    dialog.get_by_role("link", name="Browse the recording").click()
    expect(traffic.rows.locator(".message-subject")).to_have_text(["orders.c", "orders.a"])

    page.get_by_role("link", name="All recordings").click()
    button(page, "Upload a file").click()
    damaged = {"name": "damaged.jsonl", "mimeType": "text/plain", "buffer": exported.read_bytes() + b"{\n"}
    dialog.locator("[type=file]").set_input_files(damaged)
    dialog.get_by_label("Name").fill(imported)
    expect(dialog.get_by_role("alert")).to_contain_text("line 4")
    dialog.locator("[type=file]").set_input_files(exported)
    button(page, "Upload").click()
    choose(page, imported, "Download")
    dialog.get_by_label("Format").select_option("xml")
    again = list(read_messages(download(page, tmp_path / "again.xml")))
    assert again == list(read_messages(exported))
    assert [(each.subject, each.reply, each.payload, each.headers) for each in again] == [
        (each.subject, each.reply, each.payload, each.headers) for each in wanted
    ]
    row_of(page, imported).get_by_role("link", name="Browse").click()
    expect(page.get_by_test_id("recording-banner")).to_contain_text(imported)
    expect(traffic.rows).to_have_count(3)
    assert [each.get_attribute("datetime") for each in traffic.rows.locator("time").all()] == times

    page.go_back()
    choose(page, imported, "Open in the editor")
    button(page, "Save").click()
    dialog.get_by_label("Name").fill(imported)
    page.keyboard.press("Enter")
    button(page, "Replay").click()
    dialog.get_by_label("Send to").select_option(traffic.bus)
    dialog.get_by_label("Speed").select_option(label="Full speed")
    dialog.get_by_label(re.compile(r"^From")).fill("2020-07-01 12:00")
    button(page, "Start the replay").dblclick()
    expect(row_of(page, imported)).to_contain_text(re.compile("full speed.*3 of 3 sent"))

    viewer = open_page(installation, "viewer")
    viewer.goto("/workbench?view=recordings")
    button(row_of(viewer, imported), "More").click()
    expect(viewer.get_by_role("menuitem")).to_have_text(["Download…"])
    expect(
        viewer.get_by_role("button", name=re.compile("^(Replay|Upload a file|New recording)$"))
    ).to_have_count(0)


def test_traffic_is_recorded_browsed_and_replayed_under_other_subjects(traffic):
    page, name, renamed = traffic.page, unique("orders"), unique("renamed")
    dialog = page.get_by_role("dialog")
    traffic.publish(json_message("orders.early", qty=9))
    traffic.open(subject="orders.>", where="qty > 1")
    button(page, "Record").click()
    dialog.get_by_label("Name").fill(name)
    dialog.get_by_label("Ends").select_option("duration")
    dialog.get_by_label("Duration", exact=True).fill("soon")
    button(page, "Start recording").click()
    expect(dialog.get_by_label("Duration", exact=True)).to_have_accessible_description(re.compile("soon"))
    dialog.get_by_label("Duration", exact=True).fill("1h")
    button(page, "Start recording").click()
    expect(dialog).to_be_hidden()

    page.goto("/workbench?view=recordings")
    traffic.publish(
        json_message("orders.eu", qty=2), json_message("orders.eu", qty=1), json_message("fills", qty=5)
    )
    traffic.publish(json_message("orders.us", qty=3))
    expect(row_of(page, name).get_by_role("cell").nth(3)).to_have_text("2")
    button(row_of(page, name), "Stop").click()
    expect(row_of(page, name)).to_contain_text("ended")
    choose(page, name, "Rename")
    dialog.get_by_label("Name", exact=True).fill(renamed)
    page.keyboard.press("Enter")
    row_of(page, renamed).get_by_role("link", name="Browse").click()
    expect(traffic.previews).to_have_text([re.compile("3"), re.compile("2")])

    def open_replay():
        button(row_of(page, renamed), "Replay").click()
        dialog.get_by_label("Send to").select_option(traffic.bus)
        button(page, "Add a rewrite").click()
        dialog.get_by_label("Pattern 1").fill("orders.*")

    page.get_by_role("link", name="All recordings").click()
    open_replay()
    dialog.get_by_label("Target 1").fill("test.*.*")
    button(page, "Start the replay").click()
    expect(dialog.get_by_role("alert")).to_contain_text("wildcard")
    dialog.get_by_label("Target 1").fill("test.*")
    button(page, "Start the replay").click()
    expect(row_of(page, renamed)).to_contain_text(re.compile("finished.*2 of 2 sent"))

    page.go_back()
    open_replay()
    dialog.get_by_label("Target 1").fill("slow.*")
    dialog.get_by_label("Speed").select_option(label="A multiple of it")
    dialog.get_by_label("Times as fast").fill("0.000001")
    button(page, "Start the replay").click()
    slow = row_of(page, renamed).filter(has_text="slow.*")
    expect(slow).to_contain_text("1 of 2 sent")
    for action, state in [("Pause", "paused"), ("Resume", "running"), ("Stop", "stopped")]:
        button(slow, action).click()
        expect(slow).to_contain_text(state)

    page.go_back()
    choose(page, renamed, "Delete")
    button(dialog, "Delete").click()
    expect(row_of(page, renamed)).to_have_count(0)
    traffic.open()
    expect(traffic.rows.locator(".message-subject")).to_have_text(
        ["slow.eu", "test.us", "test.eu", "orders.us", "fills", "orders.eu", "orders.eu", "orders.early"]
    )


def test_replay_says_what_it_left_out_and_sends_what_is_named(traffic):
    page, name = traffic.page, unique("inboxes")
    lines = b"\n".join(write_line(Message(each)) for each in ("a", "_INBOX.a.1", "_INBOX.b.1", "_INBOX.b.2"))
    traffic.installation.api.post(
        "/recordings/file", params={"name": name, "file_name": "a.jsonl"}, content=lines
    )
    page.goto("/workbench?view=recordings")
    button(row_of(page, name), "Replay").click()
    page.get_by_label("Send to").select_option(traffic.bus)
    page.get_by_placeholder("none, or such as _INBOX.>").fill("_INBOX.a.>")
    page.get_by_label("Send to").focus()
    button(page, "Start the replay").click()
    expect(row_of(page, name)).to_contain_text(re.compile("finished.*2 of 4 sent, 2 left out"))
