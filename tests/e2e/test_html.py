"""The HTML report, in headless Chromium."""
import random
import shlex
from collections import Counter

import pytest

from support import made_up, perfdata as pd
from support.browser import Browser
from support.reports import samples_by

FRAME_HEIGHT = 20
SELF, TOTAL, SAMPLES, FUNCTION = 0, 1, 3, 4


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("chromium"), size=(1000, 800)) as browser:
        yield browser


@pytest.fixture
def show(chromium, devprof, tmp_path):
    """Opens a recording's page. Afterwards it must have logged and fetched nothing."""
    page = tmp_path / "page.html"

    def open_page(recording, *args, **options):
        if isinstance(recording, bytes):
            (tmp_path / "perf.data").write_bytes(recording)
            recording = "perf.data"
        devprof("report", "-i", recording, "-o", page, *args, **options)
        chromium.open(page)
        return chromium
    yield open_page
    assert (chromium.problems, chromium.requests) == ([], [page.as_uri()])


@pytest.fixture(scope="module")
def real(module_devprof, workload):
    """A program, and then a pause and the kernel's work for another."""
    line = f"{shlex.quote(str(workload('split')))} 0.3; sleep 0.3; " \
        "dd if=/dev/zero of=/dev/null bs=1M count=2000"
    module_devprof.record("--local", "-e", "cpu-clock", "--symfs", "symfs", "--", "sh", "-c", line)
    return module_devprof.folder / "perf.data", "--symfs", module_devprof.folder / "symfs"


def table(page, key=FUNCTION, value=SAMPLES):
    return {row[key]: row[value] for row in page.rows("#functions .row")}


def total_samples(page):
    return int(page.texts("#totals b")[0].replace(",", ""))


def neighbours(page, kind):
    return {row[2]: row[0] for row in page.rows(f"#{kind} .row")}


def frame_color(page, share, depth):
    return page.evaluate(f"""{{
        const flame = document.querySelector('#flame canvas');
        const pixel = new OffscreenCanvas(1, 1).getContext('2d');
        pixel.drawImage(flame, -Math.round(flame.width * {share}), -{depth * FRAME_HEIGHT + 3});
        [...pixel.getImageData(0, 0, 1, 1).data];
    }}""")


def test_a_real_report_zooms_searches_and_selects_with_the_totals_of_json(devprof, show, real):
    page = show(*real)
    report = devprof.report("-i", *real, "--sort", "dso,symbol", "--children")
    rows = {row["symbol"]: row for row in report["events"][0]["rows"]}
    assert total_samples(page) == report["samples"]
    assert "split" in page.text("#title") and "local" in page.text("#subtitle")
    assert float(page.texts("#quality b")[0][:-1]) == pytest.approx(
        report["quality"]["symbolized_percent"], abs=0.06)
    assert "three_parts" in table(page) and {
        (name, int(count)) for name, count in table(page).items()
    } <= {(row["symbol"], row["samples"]) for row in report["events"][0]["rows"]}
    page.press("/", *"/^o.e_p/")
    assert list(table(page)) == ["one_part"]
    page.press("Escape", "/", *"_PART")
    assert {"three_parts", "one_part"} <= table(page).keys() and "main" not in table(page)
    assert float(table(page, value=TOTAL)["one_part"][:-1]) == pytest.approx(
        rows["one_part"]["children_percent"], abs=0.011)
    page.press("Escape")

    # The range ends in the pause, where the page's ticks and --time cannot disagree.
    times = [line.split() for line in
             devprof("script", "-i", *real, "-G", "-F", "comm,time").stdout.splitlines()]
    first, last = float(times[0][1][:-1]), float(times[-1][1][:-1])
    end = max(float(time[:-1]) for comm, time in times if comm == "split")
    later = [float(time[:-1]) for _, time in times if float(time[:-1]) >= end]
    pause = sum(max(zip(later, later[1:]), key=lambda pair: pair[1] - pair[0])) / 2
    page.drag("#overview", (pause - first) / (last - first), -0.05)
    early = devprof.report("-i", *real, "--time", f",{pause:.6f}")
    assert total_samples(page) == early["samples"] < report["samples"]
    assert page.text("#range").startswith("0")

    page.click("#inverted")
    page.click("#flame canvas", 0.1, 1.5 * FRAME_HEIGHT)
    assert page.text("#unzoom") == "three_parts" and page.text("#chosen code") == "three_parts"
    share = 100 * samples_by(early, "symbol")["three_parts"] / early["samples"]
    assert f"Total {share:.2f}%" in page.text("#flame-status")
    page.hover("#flame canvas", 0.98, 2.5 * FRAME_HEIGHT)
    assert page.text("#tooltip b") == "main"
    page.press("Escape", "Escape")
    assert not page.text("#unzoom") and total_samples(page) == report["samples"]


def test_the_keyboard_reaches_everything_and_recursion_counts_once(show):
    page = show(made_up.recursive_app())
    assert table(page, value=TOTAL) == {"leaf": "70.00%", "walk": "80.00%", "main": "100.00%"}
    assert neighbours(page, "callers") == {"walk": "71.43%", "main": "28.57%"}
    stops = []
    while "table" not in stops and len(stops) < 20:
        page.press("Tab")
        stops.append(page.evaluate("document.activeElement.id"))
    assert {"quality", "event", "thread", "search", "overview", "inverted", "flame"} <= set(stops)
    page.press("ArrowDown")
    assert neighbours(page, "callers") == {"main": "100.00%", "walk": "100.00%"}
    assert neighbours(page, "callees") == {"walk": "100.00%", "leaf": "62.50%"}
    page.press("Tab", "Tab", "Enter")
    assert list(table(page)) == ["main", "walk", "leaf"]

    page.focus("#flame")
    page.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    assert page.text("#unzoom") == "leaf" and "Total 20.00%" in page.text("#flame-status")
    page.focus("#overview")
    page.press("ArrowRight")
    assert table(page, value=SELF)["leaf"] == "100.00%" and total_samples(page) == 1
    page.press(*["ArrowRight"] * 11, shift=True)
    assert total_samples(page) == 2
    page.press("d")
    assert "4 samples" in page.text("#details")


def test_pickers_choose_threads_and_events(show):
    page = show(made_up.recursive_app())
    assert page.texts("#tracks .name") == ["app780.00%", "helper820.00%"]
    page.click("#tracks .track:last-child .name")
    assert table(page) == {"leaf": "1", "main": "0"}
    page.click("#tracks .track:last-child .name")
    assert total_samples(page) == 3
    page.focus("#event")
    page.press("ArrowDown")
    assert table(page) == {"main": "1"} and page.texts("#tracks .name") == ["app7100.00%"]


def test_kernel_frames_differ_and_both_themes_work(show):
    kernel = 2**64 - 0x100000
    page = show(made_up.app([
        pd.mmap(-1, kernel, 0x1000, "[kernel.kallsyms]_text", mode=pd.KERNEL),
        pd.sample(7, 1, pd.CONTEXT_KERNEL, kernel + 8, pd.CONTEXT_USER, made_up.MAIN,
                  mode=pd.KERNEL)]))
    backgrounds = []
    for _ in range(2):
        (user_red, _, user_blue, _), (red, _, blue, _) = (frame_color(page, 0.9, depth)
                                                          for depth in (1, 2))
        assert user_red > user_blue and blue > red
        backgrounds.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        page.press("t")
    assert backgrounds == ["rgb(255, 255, 255)", "rgb(20, 23, 28)"]


def test_names_stay_text(show):
    page = show(made_up.hostile_app())
    page.hover("#flame canvas", 0.5, 2.5 * FRAME_HEIGHT)
    shown = made_up.HOSTILE_SHOWN
    assert list(table(page)) == [shown, r"\xff"]
    assert page.text("#tooltip b") == page.text("#chosen code") == shown
    assert page.text("#tooltip small") == f"/none/{shown}"
    assert page.text("#tracks .name span") == shown
    page.press("/", *'"c"\\x0a')
    assert list(table(page)) == [shown] and not page.evaluate("document.images.length")


def test_a_diff_names_what_failed_and_its_names_stay_text(chromium, devprof, tmp_path):
    for side, count, other in (("before", 1000, "other.isra.0"), ("after", 2000, "other.part.1")):
        samples = [pd.sample(7, 1, made_up.MAIN)] * count + [pd.sample(7, 2, made_up.WALK)] * 1000
        (tmp_path / f"<img src={side}>").write_bytes(made_up.app(
            samples, [made_up.HOSTILE, other], "/none/app", made_up.HOSTILE))
    page = tmp_path / "diff.html"
    devprof("diff", "<img src=before>", "<img src=after>", "--fail-above", "10", "-o", page,
            status=6)
    chromium.open(page)
    assert f"failed {made_up.HOSTILE_SHOWN} (app): +100.0%" in chromium.text("#verdicts")
    assert table(chromium, value=SELF)["other"] == "0" and len(table(chromium)) == 2
    assert (chromium.problems, chromium.requests) == ([], [page.as_uri()])


def test_what_a_filter_drops_is_not_in_the_file(show):
    page = show(made_up.recursive_app(), "--comms", "helper")
    description = page.evaluate("""new Response(new Blob([Uint8Array.from(
        atob(document.getElementById('description').textContent), byte => byte.charCodeAt(0))])
        .stream().pipeThrough(new DecompressionStream('deflate'))).json()""")
    assert [function[0] for function in description["functions"]] == ["main", "leaf"]


def test_a_page_without_samples_says_so(show):
    page = show(made_up.app([]), status=6)
    assert "no samples" in page.text("#subtitle")


def test_400000_samples_fit_in_5_mb(show, tmp_path):
    """With uneven times and periods, as cycles have, and 40,000 stacks of 2,000 functions."""
    chance = random.Random(1)
    chains = [(made_up.MAIN,)]
    while len(chains) < 40000:
        chains.append((made_up.MAIN + 0x100 * chance.randrange(2000), *chance.choice(chains)))
    chosen = chance.choices(chains, k=400000)
    samples = [pd.sample(7, 250000 * number + chance.getrandbits(17), *chain, tid=7 + number % 4,
                         period=10**6 + chance.getrandbits(16))
               for number, chain in enumerate(chosen)]
    names = [f"function_{number}" for number in range(2000)]
    page = show(made_up.app([pd.mmap(7, made_up.BASE, 0x100000, "/none/app"), *samples], names))
    assert (tmp_path / "page.html").stat().st_size < 5_000_000
    assert total_samples(page) == 400000
    counts = Counter(names[(chain[0] - made_up.MAIN) // 0x100] for chain in chosen)
    assert table(page) and all(int(shown) == counts[name] for name, shown in table(page).items())
