"""Runs devprof under caps on memory and CPU time."""
import functools

from support.paths import DEVPROF


@functools.cache
def _is_sanitized():
    program = DEVPROF.read_bytes()
    return b"__asan_init" in program or b"__tsan_init" in program


def capped(devprof, *args, megabytes=200, **options):
    """Past a cap, it dies of a signal. A sanitizer reserves terabytes, so it counts for itself."""
    caps = ["--cpu=20", *([] if _is_sanitized() else [f"--data={megabytes << 20}"])]
    counted = f"{devprof.env['ASAN_OPTIONS']}:hard_rss_limit_mb={3 * megabytes}"
    return devprof(*caps, DEVPROF, *args, program="prlimit", env={"ASAN_OPTIONS": counted},
                   **options)
