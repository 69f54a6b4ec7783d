"""Small recordings of one program, in which every figure is known."""
from support import perfdata as pd

BASE = 0x10000
MAIN, WALK, LEAF = BASE + 0x110, BASE + 0x210, BASE + 0x310
HOSTILE = '=a;b,"c"\n\x1b[2J</script></title><img src=x onerror=alert(1)>&\uffff'
HOSTILE_SHOWN = HOSTILE.replace("\n", r"\x0a").replace("\x1b", r"\x1b")


def app(samples, names=("main", "walk", "leaf"), path="/none/app", name="app", **options):
    return pd.recording([pd.comm(7, name), pd.comm(7, "helper", tid=8),
                         pd.mmap(7, BASE, 0x10000, path), *samples],
                        features=pd.embedded_symbols(path, names), **options)


def recursive_app():
    """walk calls itself. cpu-clock weighs 1000 in all, and there is one context switch."""
    second = 10**9
    return app([pd.sample(7, 1 * second, LEAF, WALK, WALK, MAIN, period=500),
                pd.sample(7, 2 * second, WALK, WALK, MAIN, period=300),
                pd.sample(7, 2 * second, MAIN, period=1, event=1),
                pd.sample(7, 3 * second, LEAF, MAIN, period=200, tid=8)],
               attrs=[pd.attr(), pd.attr(pd.CONTEXT_SWITCHES)])


def hostile_app():
    """Its thread, binary and first function are named HOSTILE; its second is not UTF-8."""
    return app([pd.sample(7, 1, MAIN, WALK), pd.sample(7, 2, MAIN, WALK)], [HOSTILE, b"\xff"],
               path="/none/" + HOSTILE, name=HOSTILE)
