"""The page never loses a job, and has one notion of being signed in."""

import re
import signal

import numpy as np
import pytest
from playwright.sync_api import expect
from support.browsing import workers_paused
from support.builders import assert_same_tensors, free_port, layer, saved, weights
from support.serving import Server

import converter

pytestmark = pytest.mark.integration

PLAIN = weights(layer("fc", 3, 2))


def plan(user, folder):
    user.choose(saved(folder, PLAIN), "npz")
    user.review()
    user.sees("#rows", "fc.weight")


def start(user):
    user.convert()
    user.sees("#result .activity", "Converting source.pt")


def test_a_job_outlasts_a_reload_back_a_keystroke_and_another_source(user, tmp_path):
    page = user.page
    plan(user, tmp_path)
    with workers_paused(user.server):
        start(user)
        (job,) = user.jobs("convert")
        assert page.url.endswith(f"#{job['url']}")
        page.locator("#more > summary").click()
        page.get_by_label("Flags").press_sequentially("--dr")
        page.reload()
        user.sees("#result .activity", "Converting source.pt")
        expect(page.get_by_label("Flags")).to_have_value("--dr")
        expect(page.get_by_label("Format")).to_have_value("npz")
        page.go_back()
        page.go_back()
        expect(page.locator("#result")).to_be_hidden()
        row = page.locator("#job-rows li").filter(has_text="Conversion of source.pt to npz")
        expect(row).to_contain_text("running")
        user.picture("jobs")
    user.choose(saved(tmp_path, PLAIN, "other.pt"))
    expect(row).to_contain_text(re.compile(r"done expires at .*\d:\d\d"))
    row.get_by_role("link").click()
    user.sees("#facts", "source.pt")
    page.get_by_label("Flags").press_sequentially("op x")
    user.sees("#result-stale", "other settings")
    assert_same_tensors(user.tensors(), PLAIN)


def test_an_address_opens_in_a_browser_that_has_never_seen_it(user, tmp_path):
    user.choose(saved(tmp_path, PLAIN), "npz")
    user.page.locator("#more > summary").click()
    user.page.get_by_label("Flags").fill("""--rename "fc=it's" """)
    user.review()
    user.convert()
    user.sees("#download", "source.npz")
    user.page.evaluate("localStorage.clear()")
    other = user.another_tab(user.page.url)
    assert list(other.tensors()) == ["it's.weight", "it's.bias"]
    expect(other.page.locator("#result-stale")).to_be_hidden()
    expect(other.page.get_by_label("Format")).to_have_value("npz")


def test_a_double_click_starts_one_job_and_only_cancel_cancels_it(user, tmp_path):
    plan(user, tmp_path)
    with workers_paused(user.server):
        user.button("Convert").dblclick(delay=100)
        user.sees("#result .activity", "Converting source.pt")
        user.button("Convert").press("Enter")
        assert [job["state"] for job in user.jobs("convert")] == ["running"]
        user.button("Cancel", "#result").click()
        user.sees("#result [role=alert]", "cancelled")
    assert [job["state"] for job in user.jobs("convert")] == ["cancelled"]
    user.convert()
    assert_same_tensors(user.tensors(), PLAIN)


def test_dropped_requests_and_a_dropped_answer_lose_and_repeat_nothing(user, tmp_path):
    page, dropped = user.page, []

    def drop_the_answer(route):
        if route.request.method == "POST":
            dropped.append(route.fetch().status)
            return route.abort()
        return route.continue_()

    plan(user, tmp_path)
    page.route("**/jobs", drop_the_answer)
    with workers_paused(user.server):
        start(user)
        for fail in (lambda route: route.abort(), lambda route: route.fulfill(status=502)):
            with page.expect_request("**/jobs/*"):
                page.route(re.compile("/jobs"), fail)
            user.sees("#notice", "keeps your jobs")
            page.unroute_all()
            expect(page.locator("#notice")).to_be_empty()
    assert_same_tensors(user.tensors(), PLAIN)
    assert dropped == [202] and len(user.jobs("convert")) == 1


def test_a_job_and_an_upload_outlast_a_restart_of_the_service(open_page, tmp_path):
    flags = ("--token", "secret", "--port", str(free_port()))
    with Server(tmp_path, *flags) as first:
        user = open_page(first, "secret")
        user.sign_in()
        plan(user, tmp_path)
        other = user.another_tab()
        other.sees("#jobs", "source.pt")
        with workers_paused(first):
            start(user)
            first.process.send_signal(signal.SIGKILL)
    user.sees("#notice", "does not answer")
    other.page.locator("#files").set_input_files(saved(tmp_path, PLAIN, "late.pt"))
    with Server(tmp_path, *flags):
        assert_same_tensors(user.tensors(), PLAIN)
        other.sees("#facts", "late.pt")


def test_a_gigabyte_goes_up_once_and_comes_back(user, tmp_path):
    block = np.random.default_rng(0).integers(0, 255, 1 << 24, dtype="u1")
    tensors = {f"t{n}": np.roll(block, n) for n in range(64)}
    source = saved(tmp_path, tensors, "large.safetensors")
    del tensors
    user.page.locator("#files").set_input_files(source)
    user.sees("#source .activity", "Uploading 1.1 GB")
    user.sees("#facts", "1.1 GB")
    user.page.get_by_label("Verify the result").uncheck()
    user.review()
    user.convert()
    path = user.download().path()
    assert converter.diff(source, path)
    assert len({file.stat().st_ino for file in user.server.files("large.safetensors")}) == 2
    for job in user.api("GET", "/jobs").json()["jobs"]:
        user.api("DELETE", job["url"])
    source.unlink()


def test_an_upload_warns_of_leaving_and_can_be_cancelled(user, tmp_path):
    page, held = user.page, []
    page.route("**/jobs", lambda r: held.append(r) if r.request.method == "POST" else r.continue_())
    page.locator("#pick-files").focus()
    page.keyboard.press("Shift")  # browsers warn only those who have used the page
    page.locator("#files").set_input_files(saved(tmp_path, PLAIN))
    expect(user.button("Cancel")).to_be_visible()
    page.once("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog") as warning:
        page.evaluate("setTimeout(() => location.reload())")
    assert warning.value.type == "beforeunload"
    user.button("Cancel").click()
    expect(page.locator("#source .activity")).to_be_empty()
    assert user.jobs("inspect") == []


def test_expiry_and_the_upload_limit_are_told(open_page, tmp_path):
    with Server(tmp_path, "--keep-seconds", "6", "--max-upload", "100kB") as server:
        user = open_page(server, "")
        user.sees("#source", "Drop a checkpoint")
        user.page.locator("#files").set_input_files(saved(tmp_path, weights({"w": (10**5,)})))
        user.sees("#source [role=alert]", "takes at most 100.0 kB")
        expect(user.button("Sign out")).to_be_hidden()
        plan(user, tmp_path)
        user.convert()
        user.sees("#about-download", "It is kept until")
        user.sees("#about-download", "This result has expired")
        expect(user.page.locator("#download")).to_be_hidden()
        user.sees("#source [role=alert]", "The source has expired")
        user.page.reload()
        user.sees("#source [role=alert]", "There is no job at this address")


def test_all_tabs_are_signed_in_and_out_together(user, tmp_path):
    other = user.another_tab()
    plan(other, tmp_path)
    other.convert()
    assert_same_tensors(other.tensors(), PLAIN)
    address, (job,) = other.page.url, user.jobs("convert")
    user.button("Sign out").click()
    for tab in (user, other):
        expect(tab.page.get_by_label("needs a token")).to_be_visible()
        assert "source.pt" not in tab.page.content()
    assert user.page.evaluate("localStorage.length") == 0
    assert user.page.request.get(user.server.url + job["result"]).status == 401

    other.page.goto(address)
    user.token = user.server.unused_tokens.pop()
    user.sign_in()
    other.sees("#source [role=alert]", "belongs to another token")
    plan(other, tmp_path)
    other.convert()
    assert_same_tensors(other.tensors(), PLAIN)
    assert len(user.jobs("convert")) == 1


def test_an_upload_waits_for_a_sign_in_that_has_lapsed(user, tmp_path):
    user.page.context.clear_cookies()
    user.page.locator("#files").set_input_files(saved(tmp_path, PLAIN))
    user.sign_in()
    user.sees("#facts", "source.pt")


def test_a_token_in_any_script_and_two_services_on_one_host(user, open_page, tmp_path):
    with Server(tmp_path, "--token", "пароль密码à") as server:
        other = open_page(server, "пароль密码à")
        other.page.get_by_label("needs a token").fill("неверный")
        other.page.keyboard.press("Enter")
        other.sees("#signing [role=alert]", "does not know that token")
        other.sign_in()
        for own in (other, user):
            plan(own, tmp_path)
            own.convert()
            assert_same_tensors(own.tensors(), PLAIN)
