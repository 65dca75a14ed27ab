"""The page at `/`, in Chromium."""

import shutil
from contextlib import contextmanager

import pytest

from re2_keras import Index, Matcher
from re2_serving.server.embedded import EmbeddedServer
from tests.serving.test_engine_server import MODELS

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium")]

MARKUP = '<img src=x onerror="document.title=1"><b>card</b>'
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def visit(browser, server):
    """Whatever is done there, the page fits a phone, fails nowhere, and asks only its server."""
    address, requests, faults = f"http://{server.rest_address}/", [], []
    with browser.new_page(viewport=PHONE) as page:
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        page.goto(address)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        assert page.evaluate("localStorage.length + sessionStorage.length") == 0
        assert (page.title(), page.locator("img, b").count(), page.url) == ("RE2", 0, address)
    assert (faults, [url for url in requests if not url.startswith(address)]) == ([], [])


def submit(page, form, **fields):
    for name, text in fields.items():
        page.fill(f"#{form} [name={name}]", text)
    page.click(f"#{form} button")


def test_a_pair_is_scored_and_aligned(browser):
    a, b = f"where is my {MARKUP}", "parcel problem " * 20
    why = Matcher.load(MODELS / "classification").explain(a, b)
    server = EmbeddedServer(MODELS / "classification", name="a <b>", port=0, rest_port=0)
    with server, visit(browser, server) as page:
        submit(page, "pair", a=a, b=b)
        expect(page.locator(".verdict")).to_contain_text(why.match.label)
        expect(page.locator("#about")).to_contain_text("a <b>")
        assert page.locator("th[scope=row]").all_inner_texts() == why.tokens_a
        shares = page.eval_on_selector_all("td", "cells => cells.map(cell => cell.title)")
        assert [int(share.split()[-1][:-1]) for share in shares] == pytest.approx(
            [100 * weight for row in why.alignment_a for weight in row], abs=0.51
        )
        expect(page.get_by_role("button", name="Search")).to_have_count(0)
        server.stop()
        submit(page, "pair")
        expect(page.get_by_role("alert")).to_have_text("The server cannot be reached.")


def test_a_model_of_passages_opens_on_reranking(browser):
    with EmbeddedServer("rerank-en", port=0, rest_port=0) as server, visit(browser, server) as page:
        expect(page.locator("#rerank")).to_be_visible()


def test_with_the_key_an_index_is_searched_and_passages_show_their_spans(browser, tmp_path):
    query, answer = "How long does a refund take?", "A refund takes about a week."
    passages = [f"Our shop opens at nine. {MARKUP}", f"😀😀 Pay by card. {answer} Gifts are free."]
    rows = [{"text": text, "note": MARKUP} for text in passages]
    index = Index.build(rows, model="rerank-en", fields=["note"])
    index.save(tmp_path / "index")
    server = EmbeddedServer(tmp_path / "index", port=0, rest_port=0, api_key="the-key")
    with server, visit(browser, server) as page:
        submit(page, "unlock", key="another")
        expect(page.get_by_role("alert")).to_have_text("That is not this server's key.")
        expect(page.locator("nav")).to_be_hidden()
        submit(page, "unlock", key="the-key")

        submit(page, "search", query=query)
        hits = index.search(query).hits
        expect(page.locator("li .text")).to_have_text([hit.text for hit in hits])
        expect(page.locator("li strong")).to_have_text([f"{hit.score:.3f}" for hit in hits])
        expect(page.locator("li .note").first).to_contain_text(f"note: {MARKUP}")

        page.click("nav [data-form=rerank]")
        submit(page, "rerank", query=query, passages="\n".join(passages))
        expect(page.locator("li .text")).to_have_text(passages[::-1])
        assert page.locator("li mark").first.text_content() == answer
