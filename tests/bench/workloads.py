"""Real programs, as they are shipped, each with a few seconds of work.

A workload prepares an empty directory and returns the shell script to run in it.
"""

import base64
import random
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

POSTGRES = Path("/usr/lib/postgresql/15/bin")

C_SOURCE = """
#include <stdio.h>
#include <stdlib.h>
static int order(const void *a, const void *b) { return *(const int *)a % N - *(const int *)b % N; }
void show(int *values, int count) {
    qsort(values, count, sizeof(*values), order);
    for (int i = 0; i < count; i++) printf("%d\\n", values[i] * N);
}
"""
CXX_SOURCE = """
#include <map>
#include <regex>
std::map<std::string, int> count(const std::string &text, const char *pattern) {
    std::map<std::string, int> counts;
    std::regex word(pattern);
    for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at) counts[at->str()]++;
    return counts;
}
"""
RUST_FUNCTION = """
pub fn count_N(text: &str) -> Vec<([u8; N], String)> {
    let mut words = std::collections::BTreeMap::<[u8; N], String>::new();
    for word in text.split_whitespace() {
        words.entry([word.len() as u8; N]).or_default().push_str(word);
    }
    words.into_iter().filter(|(_, all)| all.len() > N).collect()
}
"""
PYTHON_SOURCE = """
import ast, bz2, difflib, inspect, pickle
source = inspect.getsource(difflib)
for _ in range(25):
    bz2.compress(pickle.dumps(ast.parse(source)))
    difflib.SequenceMatcher(None, source[:6000], source[3000:9000]).ratio()
"""
SQL = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 700000)
    select i, hex(randomblob(8)) as name, i % 1000 as kind from n;
create index by_name on t(name);
select kind, count(*), max(name) from t group by kind;
select count(*) from t a join t b using (name);
"""


class Workload(NamedTuple):
    program: str | Path
    prepare: Callable[[Path], str]

    @property
    def is_installed(self) -> bool:
        return shutil.which(self.program) is not None


def redis(directory: Path) -> str:
    return """
        redis-server --port 0 --unixsocket socket --save '' &
        until redis-cli -s socket ping; do sleep 0.1; done
        redis-benchmark -s socket -n 150000 -P 8 -r 50000 -t incr,sadd,zadd,get || true
        redis-cli -s socket shutdown
        wait
    """


def postgres(directory: Path) -> str:
    shutil.chown(directory, "postgres")
    tool = f"setpriv --reuid=postgres --regid=postgres --init-groups {POSTGRES}"
    return f"""
        {tool}/initdb --no-sync data
        trap '{tool}/pg_ctl stop -D data' EXIT
        {tool}/pg_ctl start -D data -l log -o "-F -h '' -k {directory}"
        {tool}/pgbench --host {directory} --initialize postgres
        {tool}/pgbench --host {directory} --client 3 --time 2 postgres
    """


def gcc(directory: Path) -> str:
    (directory / "unit.c").write_text(C_SOURCE)
    return "for n in $(seq 60); do gcc -O2 -DN=$n -c unit.c; done"


def short_processes(directory: Path) -> str:
    return "for n in $(seq 700); do date | tr 0-9 a-j | wc -c; done"


def python(directory: Path) -> str:
    (directory / "work.py").write_text(PYTHON_SOURCE)
    return "/usr/bin/python3 work.py"


def openssl(directory: Path) -> str:
    return "openssl speed -seconds 1 -bytes 8192 sha256 aes-128-cbc rsa2048 ecdsap256"


def xz(directory: Path) -> str:
    (directory / "text").write_bytes(base64.encodebytes(random.Random(1).randbytes(6 << 20)))
    return "xz -T2 --block-size=2MiB --stdout text"


def clang(directory: Path) -> str:
    (directory / "unit.cc").write_text(CXX_SOURCE)
    return "clang++-16 -O2 -c unit.cc"


def rustc(directory: Path) -> str:
    (directory / "unit.rs").write_text("".join(RUST_FUNCTION.replace("N", str(n)) for n in range(1, 13)))
    return "rustc -O --crate-type lib unit.rs"


def go(directory: Path) -> str:
    return f"GOCACHE={directory}/cache GOTOOLCHAIN=local go build unicode/utf8 container/list math/cmplx"


def sqlite(directory: Path) -> str:
    (directory / "work.sql").write_text(SQL)
    return "sqlite3 work.db <work.sql"


WORKLOADS = {
    "redis": Workload("redis-server", redis),
    "postgres": Workload(POSTGRES / "pgbench", postgres),
    "gcc": Workload("gcc", gcc),
    "short": Workload("date", short_processes),
    "python": Workload("/usr/bin/python3", python),
    "openssl": Workload("openssl", openssl),
    "xz": Workload("xz", xz),
    "clang": Workload("clang++-16", clang),
    "rustc": Workload("rustc", rustc),
    "go": Workload("go", go),
    "sqlite": Workload("sqlite3", sqlite),
}
