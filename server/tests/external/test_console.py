"""The console, in a real browser."""

import functools
import http.server
import threading

import pytest
import requests

from browser import Browser
from harness.processes import LOOPBACK

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def url(own_server):
    return f"http://{LOOPBACK}:{own_server.http_port}/"


@pytest.fixture
def browser(chromium, url):
    yield chromium
    assert chromium.errors() == []
    chromium.driver.get("about:blank")


@pytest.fixture
def shop(own_server):
    with own_server.connect() as client:
        client.use_new_database("shop")
        client.query("CREATE TABLE prices (item VARCHAR(40), price INT) PRIMARY KEY (item)")
        yield client


def stream(url, label, body, table="prices"):
    headers = {"label": label, "column_separator": ",", "max_filter_ratio": "1"}
    address = f"{url}api/shop/{table}/_stream_load?redirect=false"
    return requests.put(address, body, headers=headers, auth=("root", "")).json()


def test_a_dropped_spreadsheet_is_previewed_and_then_loaded(browser, url, shop):
    sheet = "\ufeffStädte;Zip;Seit\r\nKöln;01234;03/04/2024\r\n".encode()
    browser.sign_in(url)
    browser.sees("Nothing has been loaded yet")
    browser.drop("Towns 2024.csv", sheet)
    browser.sees("--date-order dmy or mdy")
    browser.find("[name=date-order]").send_keys("day")
    browser.sees("CREATE TABLE `shop`.`towns_2024`", "01234", "Köln")
    browser.shoot("preview")
    assert shop.query("SHOW TABLES LIKE 'towns%'") == []
    browser.click("Create the table and load")
    browser.sees("FINISHED", "rows loaded")
    rows = shop.query("SELECT `Städte`, zip, CAST(seit AS STRING) FROM towns_2024")
    assert rows == [("Köln", "01234", "2024-04-03")]


def test_a_receipt_marks_the_faulty_field_and_a_load_can_be_undone(browser, url, shop):
    stream(url, "monday", "tea,3\ncake,5\n")
    stream(url, "tuesday", "tea,4\nfreezer bag,free\nsoup,2,hot\n")
    browser.sign_in(url)
    browser.sees("1 rejected", "price: 1 nulled")
    assert browser.all(".chart rect")
    browser.shoot("jobs")
    browser.click("tuesday")
    browser.sees("freezer bag,free")
    assert [mark.text for mark in browser.all("mark")] == ["free", "soup,2,hot"]
    browser.shoot("receipt")
    browser.click("shop.prices")
    browser.sees("Version 3", "varchar(40)", "Partitions")
    browser.click("Undo")
    browser.confirm()
    browser.sees("undoes version 3")
    browser.shoot("table")
    assert shop.query("SELECT * FROM prices ORDER BY 1") == [("cake", 5), ("tea", 3)]


def test_running_jobs_show_up_by_themselves_and_can_be_cancelled(browser, url, shop, tmp_path):
    browser.sign_in(url)
    browser.sees("Nothing has been exported")
    (tmp_path / "a.csv").write_text("tea\t3\n")
    shop.query('ADMIN SET FRONTEND CONFIG ("max_broker_load_job_concurrency" = "0")')
    shop.query(
        f'LOAD LABEL slow (DATA INFILE("file://{tmp_path}/a.csv") INTO TABLE prices) WITH BROKER'
    )
    browser.sees("PENDING")
    browser.click("Cancel")
    browser.sees("CANCELLED")

    shop.query("INSERT INTO prices VALUES ('tea', 3)")
    shop.query(
        f'EXPORT TABLE prices WHERE sleep(price * 100) IS NOT NULL TO "file://{tmp_path}/out/"'
    )
    browser.sees("EXPORTING")
    browser.click("Cancel")
    browser.until(lambda: browser.text().count("CANCELLED") == 2)


def test_the_editor_keeps_its_session_and_shows_rows_a_chart_and_the_plan(browser, url, shop):
    shop.query("INSERT INTO prices VALUES ('tea', 3), ('cake', 5), ('soup', NULL)")
    browser.sign_in(url)
    browser.click("SQL")

    def run(sql, button="Run"):
        browser.type("textarea", sql)
        browser.until(lambda: browser.all("button:disabled"))
        browser.click(button)

    run("SET @rate = 2")
    browser.sees("OK")
    run("SELECT item, price * @rate AS doubled FROM prices ORDER BY 1")
    browser.sees("3 rows", "doubled", "10", "NULL")
    browser.click("Chart")
    assert len(browser.all(".chart rect")) == 2
    browser.shoot("editor")
    browser.click("Plan")
    browser.sees("TableScanExec")
    run("SELECT 1; DROP TABLE prices", "Plan")
    browser.sees("Select the one statement")
    run("SELECT * FROM generate_series(1, 1000000000)")
    browser.sees("The first 1,000 rows")
    run("SELECT sleep(1000)")
    browser.click("Stop")
    browser.sees("Stopped.")
    run("SELECT count(*) + @rate + 70 FROM prices; SELECT nothing")
    browser.sees("75", "Statement 2:")


def test_markup_in_names_and_values_stays_text(browser, url, shop):
    shop.query(f"CREATE TABLE `{MARKUP}` (`{MARKUP}` INT COMMENT '{MARKUP}') COMMENT '{MARKUP}'")
    stream(url, "odd", f"{MARKUP}\n", MARKUP)

    def is_text(*also):
        browser.sees(MARKUP, *also)
        assert browser.all("main img") == []

    browser.sign_in(url)
    is_text("1 nulled")
    browser.click("odd")
    is_text("NULLED")
    browser.click("Tables")
    is_text("Comment")
    browser.click(MARKUP)
    is_text("Partitions")
    browser.click("Query it")
    browser.click("Run")
    is_text("1 row")
    browser.drop(f"{MARKUP}.csv", f"{MARKUP},n\n{MARKUP},1\n".encode())
    is_text("CREATE TABLE")


def test_it_has_the_logins_and_grants_of_sql(browser, url, shop):
    stream(url, "monday", "tea,3\n")
    shop.query("CREATE TABLE salaries (n INT)")
    shop.query("CREATE USER ada IDENTIFIED BY 'sésame'")
    shop.query("GRANT SELECT ON shop.prices TO ada")
    browser.sign_in(url, "ada", "wrong")
    browser.sees("Access denied")
    browser.sign_in(url, "ada", "sésame")
    browser.click("Tables")
    browser.sees("prices")
    assert "salaries" not in browser.text()
    browser.click("prices")
    browser.click("Undo")
    browser.confirm()
    browser.find(".error")
    assert shop.query("SELECT count(*) FROM prices") == [(1,)]
    browser.driver.refresh()
    browser.find("[name=password]")


def test_another_site_cannot_act_on_it(browser, url, own_server, shop, tmp_path):
    drop = '{"sql": "DROP DATABASE shop"}'
    attempts = f"""
        const body = {drop!r}, url = "{url}api/sql", method = "POST";
        const frame = Object.assign(document.createElement("iframe"), {{ src: "{url}" }});
        Promise.allSettled([
            fetch(url, {{ method, body, mode: "no-cors", credentials: "include" }}),
            fetch(url, {{ method, body, headers: {{ authorization: "Basic cm9vdDo=" }} }}),
            new Promise((done) => {{ frame.onload = done; document.body.append(frame); }}),
        ]).then(arguments[0]);
    """
    browser.sign_in(url)
    browser.sees("Nothing has been loaded yet")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer((LOOPBACK, 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        browser.driver.get(f"http://other.test:{site.server_port}/")
        browser.driver.execute_async_script(attempts)
        site.shutdown()
    browser.driver.switch_to.frame(0)
    assert browser.all("[name=user], nav") == []
    browser.errors()
    # A site that points its own name at the server is the same site.
    browser.sign_in(f"http://other.test:{own_server.http_port}/")
    browser.sees("Access denied for a browser without a password")
    assert shop.query("SHOW TABLES") == [("prices",)]
