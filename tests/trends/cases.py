"""Planted leaks and healthy programs. A label says what was planted, never what a report said."""
from pathlib import Path
from typing import NamedTuple

TRACES = Path(__file__).resolve().parent / "traces"

# The trends that fit each planted shape.
LEVEL = {"steady", "sawtooth"}
LEAKS = {"leak": {"rising"}, "collected leak": {"rising"}, "threads": {"threads"},
         "processes": {"processes"}, "copies": {"rising"}}
# How far a rate may be from the planted one, as factors. A collector's heap grows with what is
# kept in it, to as much as twice that.
RATES = {"leak": (0.85, 1.15), "collected leak": (0.75, 2), "copies": (0.85, 1.15)}
HEALTHY = {
    "cache": {"filled"},
    "asymptote": {"filled", "slowing"},
    "sawtooth": {"sawtooth"},
    "step": {"step"},
    "idle": {"steady"},
    "level": LEVEL,
    # When its heap grows or shrinks is the runtime's choice.
    "garbage": LEVEL | {"filled", "slowing", "step", "shrank"},
    "jobs": LEVEL | {"exited", "unknown"},
}


class Plant(NamedTuple):
    command: str
    shape: str
    mib_per_second: float = 0
    function: str = ""  # where a recording can name it
    child: str = ""  # a part of the command line of what is judged, if `command` only starts it


class Case(NamedTuple):
    name: str
    # launched; swapping, which is launched in a guest that is short of memory; or attached (-p) or
    # all (-a), which begin 2 s after the programs
    how: str
    seconds: int
    plants: list[Plant]
    held_out: bool

    @property
    def trace(self) -> Path:
        return TRACES / f"{self.name}.rssb"


def case(name, how, seconds, *plant, beside=(), held_out=False):
    return Case(name, how, seconds, [Plant(*plant), *beside], held_out)


def held_out(*row, **more):
    """Kept from the judgement until that was written, to see how it does on new curves."""
    return case(*row, **more, held_out=True)


C, CC, GO, RUST = "./shapes-c", "./shapes-cc", "./shapes-go", "./shapes-rs"
PYTHON, NODE, RUBY = "python3 shapes.py", "node shapes.js", "ruby shapes.rb"
PERL, PHP, SHELL = "perl shapes.pl", "php -n shapes.php", "bash shapes.sh"
JAVA = "java -Xms32m -Xmx512m -Xmn8m -XX:-UsePerfData Shapes"
KEEP = "keep_request"

CASES = [
    case("c-fast", "launched", 6, f"{C} fast", "leak", 8, KEEP),
    case("c-slow", "attached", 20, f"{C} slow", "leak", 1 / 16, KEEP),
    case("c-slow-in-large", "attached", 20, f"{C} slow_in_large", "leak", 1 / 8, KEEP),
    case("c-freed-buffer", "launched", 10, f"{C} freed_buffer", "leak", 2, KEEP),
    case("c-after-cache", "launched", 16, f"{C} after_cache", "leak", 0.5, KEEP),
    case("c-under-teeth", "attached", 16, f"{C} under_teeth", "leak", 1, KEEP),
    case("c-late", "launched", 16, f"{C} late", "leak", 2, KEEP),
    case("c-bursts", "attached", 20, f"{C} bursts", "leak", 2, KEEP),
    case("c-two-leaks", "launched", 8, f"{C} two_leaks", "leak", 4, KEEP),
    case("c-one-worker", "launched", 10, f"{C} one_worker", "leak", 2, KEEP),
    case("c-threads", "attached", 12, f"{C} threads", "threads"),
    case("cc-leak", "launched", 8, f"{CC} leak", "leak", 1.95, "remember_order"),
    case("go-leak", "attached", 20, f"{GO} leak", "collected leak", 4),
    case("python-leak", "launched", 10, f"{PYTHON} leak", "collected leak", 1.9),
    case("node-buffers", "launched", 10, f"{NODE} buffers", "leak", 12.5),
    case("java-leak", "launched", 20, f"{JAVA} leak", "collected leak", 4),
    case("ruby-leak", "attached", 15, f"{RUBY} leak", "collected leak", 1.9),
    case("shell-leak", "launched", 8, f"{SHELL} leak", "leak", 0.48),
    case("shell-processes", "all", 15, f"{SHELL} processes", "processes", 0, "", "tail -f"),
    case("two-services", "all", 15, f"{RUST} leak", "leak", 0.98, "keep_event",
         beside=[Plant(f"{PERL} leak", "leak", 0.39), Plant(f"{C} cache", "cache")]),
    case("c-copying-workers", "launched", 10, f"{C} copying_workers", "copies", 4.69,
         "count_reference"),
    case("python-prefork", "launched", 12, f"{PYTHON} prefork", "copies", 0, "prefork"),
    case("c-leak-beside-sharers", "launched", 14, f"{C} leak_beside_sharers", "leak", 2, KEEP),
    case("c-leak-beside-forks", "launched", 14, f"{C} leak_beside_forks", "leak", 2, KEEP),
    case("c-leak-beside-saves", "launched", 18, f"{C} leak_beside_saves", "leak", 2, KEEP),
    case("c-leak-into-swap", "swapping", 30, f"{C} leak_beside_busy_cache", "leak", 0, KEEP),
    case("c-copying-attached", "attached", 10, f"{C} copying_workers", "copies", 4.69,
         "count_reference"),
    held_out("rust-under-teeth", "launched", 18, f"{RUST} under_teeth", "leak", 0.98, "keep_event"),
    held_out("node-leak", "attached", 20, f"{NODE} leak", "collected leak", 3.8),
    held_out("php-leak", "launched", 10, f"{PHP} leak", "collected leak", 2),
    held_out("python-threads", "launched", 12, f"{PYTHON} threads", "threads"),
    held_out("python-processes", "attached", 15, f"{PYTHON} processes", "processes"),
    held_out("perl-beside-teeth", "all", 15, f"{PERL} leak", "leak", 0.39,
             beside=[Plant(f"{PYTHON} teeth", "sawtooth")]),
    held_out("cc-beside-recycled", "all", 12, f"{CC} leak", "leak", 1.95, "remember_order",
             beside=[Plant(f"{C} recycled", "level")]),

    case("c-cache", "launched", 12, f"{C} cache", "cache"),
    case("c-random-cache", "launched", 14, f"{C} random_cache", "asymptote"),
    case("c-short-teeth", "attached", 10, f"{C} short_teeth", "sawtooth"),
    case("c-long-teeth", "launched", 19, f"{C} long_teeth", "sawtooth"),
    case("c-step", "attached", 12, f"{C} step", "step"),
    case("c-random-bursts", "attached", 20, f"{C} random_bursts", "level"),
    case("c-recycled", "all", 15, f"{C} recycled", "level"),
    case("c-thread-pool", "launched", 12, f"{C} thread_pool", "cache"),
    case("c-sharing-workers", "launched", 14, f"{C} sharing_workers", "idle"),
    case("c-sharing-attached", "attached", 14, f"{C} sharing_workers", "idle"),
    case("c-saves", "launched", 18, f"{C} saves", "level"),
    case("rust-start-up", "launched", 12, f"{RUST} start_up", "asymptote"),
    case("go-churn", "launched", 12, f"{GO} churn", "garbage"),
    case("python-churn", "attached", 10, f"{PYTHON} churn", "garbage"),
    case("node-churn", "launched", 60, f"{NODE} churn", "garbage"),
    case("java-churn", "launched", 20, f"{JAVA} churn", "garbage"),
    case("ruby-churn", "launched", 15, f"{RUBY} churn", "garbage"),
    case("php-churn", "attached", 10, f"{PHP} churn", "garbage"),
    case("shell-short-jobs", "all", 12, f"{SHELL} short_jobs", "idle"),
    case("make", "launched", 8, "make -s -j3 -f build.mk", "jobs", 0, "", "/cc1 "),
    case("redis-idle", "attached", 8, "sh idle-redis.sh", "idle", 0, "", "redis-server"),
    held_out("cc-queue", "launched", 12, f"{CC} queue", "cache"),
    held_out("python-lru-cache", "launched", 14, f"{PYTHON} lru_cache", "asymptote"),
    held_out("python-teeth", "launched", 12, f"{PYTHON} teeth", "sawtooth"),
    held_out("perl-churn", "launched", 10, f"{PERL} churn", "garbage"),
    held_out("three-collectors", "all", 60, f"{GO} churn", "garbage",
             beside=[Plant(f"{NODE} churn", "garbage"), Plant(f"{RUBY} churn", "garbage")]),
    held_out("c-long-teeth-attached", "attached", 20, f"{C} long_teeth", "sawtooth"),
]


def small_host(name, options, seconds, *more):
    """docs/examples/small_host, which starts its services itself."""
    plants = [Plant("redis-server", "leak", 470 / 3600), Plant("mailer.rb", "leak", 170 / 3600),
              Plant("memcached", "cache"), Plant("php-fpm", "level"), Plant("nginx", "idle"),
              Plant("thumbnailer.rb", "garbage"), Plant("clients.pl", "idle"), *more]
    return Case(name, f"./small_host {options}", seconds, plants, False)


HOSTS = [small_host("small-host", "", 180),
         small_host("small-host-hung", "--hung", 180, Plant("backup.pl", "processes"))]
