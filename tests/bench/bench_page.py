"""The HTML report of a large recording, in headless Chromium."""
import time
from statistics import median

from bench import inputs
from support.browser import Browser

MOST_BYTES, MOST_SECONDS = 5_000_000, 2


def bench_large(bench):
    """the page for 400,000 samples of the Go compiler: its size, and the time until it is drawn"""
    page = bench.folder / "page.html"
    bench.devprof("report", "-i", inputs.fp_recording(bench), "--symfs", "/", "-o", page)

    def seconds(action, *args):
        started = time.perf_counter()
        action(*args)
        return time.perf_counter() - started

    with Browser(bench.folder) as browser:
        opening = median(seconds(browser.open, page) for _ in range(bench.rounds))
        samples = browser.texts("#totals b")[0]
        inverting = seconds(browser.click, "#inverted")
        selecting = seconds(browser.drag, "#overview", 0.2, 0.8)
    size = page.stat().st_size
    print(f"  {samples} samples in {size / 1e6:.2f} MB; seconds: {opening:.2f} to open, "
          f"{inverting:.2f} to invert, {selecting:.2f} to select a range")
    assert size < MOST_BYTES, "the page is too large"
    assert opening < MOST_SECONDS, "the page opens too slowly"
