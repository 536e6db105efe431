"""The console under what has broken other consoles. POOLD_CONSOLE_OUTPUT_MB=200 is the long form."""

import http.server
import os
import threading

import pytest
from selenium.webdriver.common.keys import Keys

from api import echo, shell
from browser import console, panel  # noqa: F401
from harness import eventually

OUTPUT_MB = int(os.environ.get("POOLD_CONSOLE_OUTPUT_MB", 8))

# The text of the lines that the box has in view.
IN_VIEW = """
const box = document.querySelector(".output")?.getBoundingClientRect();
return [...document.querySelectorAll(".line")].filter((line) => {
  const { top, bottom } = line.getBoundingClientRect();
  return bottom > box.top + 2 && top < box.bottom;
}).map((line) => line.textContent);
"""


def scroll_output(console, to):
    console.js("document.querySelector('.output').scrollTop = arguments[0]", to)


def test_live_output_with_colours_search_and_download(console, daemon, gate, folder):
    task = daemon.shell(rf"printf 'plain \033[1;31mred\nstill\033[0m \033[38;2;1;2;3mexact\033[m\n'; {gate.wait}; echo Red >&2")
    console.open(daemon, f"tasks/{task}")
    console.sees("plain red still exact", within=".output")
    styles = console.js("return [...document.querySelectorAll('.line span')].map((s) => [s.innerText, s.style.color])")
    assert styles == [["plain ", ""], ["red", "var(--ansi-1)"], ["still", "var(--ansi-1)"], [" ", ""], ["exact", "rgb(1, 2, 3)"]]
    gate.open()
    console.sees("Red", within=".stderr")

    console.fill("Search the output", "RED" + Keys.ENTER)
    console.sees("1 of 2")
    console.sees("plain red", within=".line[aria-current=true]")
    console.press(Keys.ENTER)
    console.sees("Red", within=".line[aria-current=true] mark")
    console.fill("Search the output", "r.d" + Keys.ENTER)
    console.sees("No match")

    console.driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
    console.click("Download")
    saved = folder / f"task-{task}-attempt-1.log"
    eventually(lambda: saved.exists() and saved.read_text() == daemon.logs(task) + "Red\n")


def test_only_a_window_of_long_output_is_held_and_drawn(console, daemon, gate):
    lines = OUTPUT_MB * 10_000
    task = daemon.running(f"echo begun; {gate.wait}; seq -f '%099.0f' {lines}")
    console.open(daemon, f"tasks/{task}")
    console.sees("begun", within=".output")
    gate.open()

    def numbers():
        return [int(line) for line in console.js(IN_VIEW) if line != "begun"]

    console.until(lambda: numbers()[-1:] == [lines])
    console.driver.refresh()
    console.until(lambda: numbers()[-1:] == [lines])
    assert console.count(".line") <= 100

    # Scrolling to either edge of the window brings more, and the view stays on its lines.
    scroll_output(console, 0)
    console.until(lambda: console.js("return document.querySelector('.output').scrollTop") > 10_000)
    console.until(lambda: numbers() and lines - 1320 < numbers()[0] < lines - 1300)
    console.click("Top")
    console.until(lambda: console.js(IN_VIEW)[:1] == ["begun"])
    scroll_output(console, 10**6)
    console.until(lambda: numbers() and 2600 < numbers()[-1] < 2630 and "Around 256" in console.text(panel("Output")))

    middle = lines // 2 + 1
    console.fill("Search the output", f"{middle:020}" + Keys.ENTER)
    console.until(lambda: middle in numbers() and console.text(f"{panel('Output')} [role=status]") == "1 of 1")
    assert numbers() == list(range(numbers()[0], numbers()[-1] + 1))
    console.driver.execute_cdp_cmd("HeapProfiler.collectGarbage", {})
    heap = console.driver.execute_cdp_cmd("Runtime.getHeapUsage", {})
    assert heap["usedSize"] < 15e6 and heap["backingStorageSize"] < 5e6


def test_output_that_was_dropped_or_has_no_line_ends(console, daemon):
    task = daemon.shell("echo begun; head -c 100000 /dev/zero | tr '\\0' x; echo ended", "--output-limit", "8KiB")
    daemon.wait(task)
    console.open(daemon, f"tasks/{task}")
    console.sees("begun", "was not kept", "ended", within=".output")
    assert max(map(len, console.texts(".line"))) == 1000


def test_a_refresh_keeps_the_scroll_position_the_selection_and_the_typing(console, daemon, new_gate):
    daemon.ctl("pool", "pause", "default")
    api = daemon.api()
    tasks = api.submit_all(echo(name=f"job {number}") for number in range(60))
    console.open(daemon, "tasks")
    console.click(f"Select task {tasks[-20]}")
    console.click("Edit")
    console.fill("Name", "half a na")
    console.js("scrollTo(0, 300)")
    api.submit_all([echo()] * 60)
    daemon.ctl("cancel", tasks[-1])
    console.sees("All 120", f"{tasks[-1]} cancelled", "1 selected")
    console.press("me")
    assert console.find("Name").get_attribute("value") == "half a name"
    assert console.ids() == tasks[:-51:-1] and console.js("return scrollY") == 300
    console.confirm("Edit 1 task")
    console.sees("half a name")

    console.js("getSelection().selectAllChildren(document.querySelector('td.wide'))")
    selected = console.js("return getSelection().toString()")
    daemon.ctl("cancel", tasks[-2])
    console.sees(f"{tasks[-2]} cancelled")
    assert "job 59" in selected and console.js("return getSelection().toString()") == selected
    console.js("getSelection().empty(); scrollTo(0, 0); document.activeElement.blur()")
    console.until(lambda: console.ids()[:1] == [tasks[-1] + 60])

    daemon.ctl("pool", "resume", "default")
    gate = new_gate()
    task = daemon.running(f"seq 500; {gate.wait}; seq 501 900")
    console.go(f"tasks/{task}")
    console.until(lambda: console.js(IN_VIEW)[-1:] == ["500"])
    scroll_output(console, 18 * 100)
    console.until(lambda: console.js(IN_VIEW)[:1] == ["101"])
    gate.open()
    console.sees("3.4 KiB", within=panel("Output"))
    assert console.js(IN_VIEW)[0] == "101"


def test_ten_windows_follow_output(console, daemon, new_gate):
    middle, end = new_gate(), new_gate()
    task = daemon.running(f"echo one; {middle.wait}; echo two; {end.wait}")
    console.open(daemon, f"tasks/{task}")
    windows = [console.driver.current_window_handle] + [console.new_window(f"tasks/{task}") for _ in range(9)]

    def all_see(text, within):
        for window in windows:
            console.driver.switch_to.window(window)
            assert console.js("return document.visibilityState") == "visible"
            console.sees(text, within=within)

    all_see("one", ".output")
    middle.open()
    all_see("two", ".output")
    console.driver.close()  # The newest holds the feed.
    windows.pop()
    console.driver.switch_to.window(windows[0])
    console.click("Cancel")
    console.confirm("Cancel 1 task")
    all_see("cancelled", ".heading")


def test_a_tab_that_was_hidden_catches_up(console, daemon, gate):
    task = daemon.running(f"echo one; {gate.wait}; echo two")
    console.open(daemon, f"tasks/{task}")
    console.sees("one", within=".output")
    first = console.driver.current_window_handle
    console.driver.switch_to.new_window("tab")
    daemon.await_open_calls(0)
    gate.open()
    daemon.wait(task)
    console.driver.switch_to.window(first)
    console.sees("one two", within=".output")
    console.sees("succeeded", within=".heading")


def test_markup_and_escapes_stay_text(console, start, folder):
    markup = "<img src=x onerror=alert(1)><b>bold</b>"
    text, shown = markup + "\x1b[2J\u202e", markup + r"\x1b[2J\u202e"
    daemon = start()
    api = daemon.api()
    printing = shell(rf"printf '%s\n\033]8;;http://a.test\007link\n' '{text}'", name=text, labels={"batch": text})
    missing = shell("true")
    missing.command.cwd = "/" + markup
    task, failed = api.submit_all([printing, missing], wait_for_result=True)

    def shows(*texts, within="main"):
        console.sees(*texts, within=within)
        assert not console.count("main :is(img, b b, td.wide b, dd b, .notice b, .line b, .line a)")

    console.open(daemon, "tasks")
    shows(f"{shown}batch={shown}", f"/{markup}")
    console.click(f"batch={shown}")
    shows(f"Batch {shown}", r"\x1b]8;;http://a.test\x07link")
    console.go(f"tasks/{task}")
    shows(shown, r"\x1b]8;;http://a.test\x07link", within=".output")
    shows(shown, within=".heading")
    console.go(f"tasks/{failed}")
    shows(markup, within=".notice")
    console.go("tasks?view=failures")
    shows(markup)


@pytest.fixture
def other_site():
    class Page(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<p>Another site")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_another_site_or_a_rebound_name_can_do_nothing(console, daemon, other_site):
    console.open(daemon)
    secret = console.js("return localStorage['poold.token']")

    def pause_pool(url, **options):
        return console.driver.execute_async_script("""
            const [url, options, done] = arguments;
            fetch(url + "poold.v1.PoolService/PausePool", { method: "POST", body: '{"pool": "default"}', ...options })
              .then((response) => done(response.status), () => done("blocked"));""", url, options)

    with_token = {"content-type": "application/json", "authorization": f"Bearer {secret}"}
    console.driver.get(other_site)
    assert console.js("return localStorage.length + document.cookie.length") == 0
    assert pause_pool(console.url, mode="no-cors", credentials="include") in (0, "blocked")
    assert pause_pool(console.url, headers=with_token) == "blocked"
    console.driver.execute_async_script("""
        const frame = Object.assign(document.createElement("iframe"), { src: arguments[0], onload: () => arguments[1]() });
        document.body.append(frame);""", console.url)
    console.driver.switch_to.frame(0)
    assert not console.js("return location.href").startswith(console.url)

    rebound = console.url.replace("127.0.0.1", "rebound.test")
    console.driver.get(rebound)
    assert console.count("script") == 0 and pause_pool(rebound, headers=with_token) in (403, "blocked")
    assert not daemon.pool()["paused"]

    console.driver.get(console.url)
    assert pause_pool(console.url, headers=with_token) == 200 and daemon.pool()["paused"]
    console.driver.get_log("browser")  # It has the refusals.


@pytest.mark.parametrize("how", ["crash", "restart"])
def test_the_page_carries_on_through_a_restart(console, daemon, gate, how):
    daemon.api().submit_all([echo()] * 3 + [shell("exit 1")], wait_for_result=True)
    task = daemon.running(f"echo one; {gate.wait}; echo two")
    console.open(daemon, f"tasks/{task}")
    console.sees("one", within=".output")
    following = console.driver.current_window_handle
    console.new_window("")
    console.sees("3 in all", "1 in all", "Succeeded 3 Failed 1")

    daemon.kill_server() if how == "crash" else daemon.ctl("restart")
    console.sees("The server restarted")
    gate.open()
    console.sees("4 in all", "1 in all", "Succeeded 4 Failed 1")
    console.driver.switch_to.window(following)
    console.sees("The server restarted", "succeeded")
    console.until(lambda: console.texts(".line") == ["one", "two"])

    daemon.stop()
    console.sees("Reconnecting", "offline", "one two")
