"""How long the page takes to draw a large profile, in headless Chromium.

python3 tests/bench/web_flame.py [FILE...]    these pprof files, merged, or else 100,000 made-up stacks
"""

import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from support import made_profiles
from support.browser import chromium
from support.everprof import everprof

FUNCTIONS = 10_000
RUNS = 3

# Notes when the frame after the first drawing starts, counted from the start of navigation.
WATCH_FIRST_DRAWING = """
    window.drawn = new Promise((resolve) => new MutationObserver(() => {
        if (document.body?.ariaBusy === "false")
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    }).observe(document, { attributeFilter: ["aria-busy"], subtree: true }));
"""
TIME_CHANGE = """
    const [fragment, done] = arguments, start = performance.now();
    history.pushState(null, "", fragment);
    dispatchEvent(new PopStateEvent("popstate"));
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""
COUNT_STACKS = "return new Set(JSON.parse(data.textContent).profile.samples.stack).size"
CHANGES = {
    "invert": "#view=inverted",
    "callers and callees": "#view=callers",
    "search": "#search=method1",
    "by line": "#by=line",
}


def distinct_stacks(count, mean_depth):
    """Walks of a random call graph, in which each function has a few callees and favours the first."""
    chance = random.Random(1)
    callees = [chance.sample(range(FUNCTIONS), 4) for _ in range(FUNCTIONS)]
    names = [
        f"app::Class{n // 10}::method{n}(int, char const*)@src/class{n // 10}.cc:{n}"
        for n in range(FUNCTIONS)
    ]
    stacks = set()
    while len(stacks) < count:
        path = [0]
        for choice in chance.choices(
            range(4), (70, 20, 7, 3), k=chance.randint(mean_depth // 2, mean_depth * 3 // 2)
        ):
            path.append(callees[path[-1]][choice])
        stacks.add(tuple(path))
    return [([names[n] for n in stack], (1, 10**7), {}) for stack in sorted(stacks, key=hash)]


def open_and_count_cpu(page, url):
    """The milliseconds that the page's thread runs for, which other load on the machine changes little."""
    command = page.driver.execute_cdp_cmd
    page.driver.get("about:blank")
    command("Performance.enable", {"timeDomain": "threadTicks"})
    page.driver.get(url)
    page.settle()
    metrics = {metric["name"]: metric["value"] for metric in command("Performance.getMetrics", {})["metrics"]}
    command("Performance.disable", {})
    return 1000 * metrics["TaskDuration"]


def main(files):
    with tempfile.TemporaryDirectory() as directory, chromium(Path(directory)) as page:
        html = Path(directory, "large.html")
        files = files or [made_profiles.write(html.with_suffix(".pb.gz"), distinct_stacks(100_000, 30))]
        start = time.monotonic()
        everprof("report", *files, "-o", html)
        print(f"{html.stat().st_size / 1e6:.1f} MB of HTML in {time.monotonic() - start:.2f} s")

        page.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": WATCH_FIRST_DRAWING})
        times = {name: [] for name in ("open and draw", "of that, CPU time", *CHANGES)}
        for _ in range(RUNS):
            cpu_ms = open_and_count_cpu(page, html.as_uri())
            times["of that, CPU time"].append(cpu_ms)
            times["open and draw"].append(page.driver.execute_async_script("drawn.then(arguments[0])"))
            for name, fragment in CHANGES.items():
                times[name].append(page.driver.execute_async_script(TIME_CHANGE, fragment))
        print(page.script(COUNT_STACKS), "distinct stacks")
        for name, runs in times.items():
            print(
                f"{name:20} median {statistics.median(runs):5.0f} ms, from {min(runs):.0f} to {max(runs):.0f}"
            )


if __name__ == "__main__":
    main(sys.argv[1:])
