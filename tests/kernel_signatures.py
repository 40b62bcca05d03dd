"""Writes the list of kernels' signatures that `dmxlite prepare` compiles.

Run the tests first, so that the cache holds all that they call, and then
`python -m tests.kernel_signatures`. A package's usual kernels are those that the first sample to
use it calls.
"""

import json
from importlib import import_module
from pathlib import Path

from numba.core.dispatcher import Dispatcher

import dmxlite
from dmxlite.runtime.signatures import LIST, KernelSignature, spelt

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = Path(dmxlite.__file__).parent
WITH_KERNELS = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in sorted(PACKAGE.rglob("*.py"))
    if "from dmxlite.runtime.kernels import" in path.read_text("utf-8")
]
SAMPLES = (
    "targeted_mailing market_basket forecasting segments clickstream choosing_a_model better_models"
)


def signature_of(kernel, types, is_usual=False):
    name = f"{kernel.py_func.__module__}:{kernel.py_func.__name__}"
    return KernelSignature(name, is_usual, [*map(spelt, types)])


def called_by(sample):
    """The signatures that a sample is the first in this process to call, in order."""
    called, compile_one = [], Dispatcher.compile

    def noting(kernel, types):
        if hasattr(kernel, "twin"):
            called.append(signature_of(kernel, types, is_usual=True))
        return compile_one(kernel, types)

    Dispatcher.compile, path = noting, ROOT / "samples" / f"{sample}.dmx"
    try:
        for result in dmxlite.connect().executescript(dmxlite.read_script(path), path=path):
            result.fetchall()
    finally:
        Dispatcher.compile = compile_one
    return called


def cached():
    """Each signature in the cache that the list can spell."""
    for module in map(import_module, WITH_KERNELS):
        kernels = (own for own in vars(module).values() if isinstance(own, Dispatcher))
        for kernel in kernels:
            for types, *_ in kernel._cache._cache_file._load_index():
                signature = signature_of(kernel, types)
                if "(" not in str(signature.arguments) and signature.resolved()[1] == types:
                    yield signature


def write():
    usual = []
    for sample in SAMPLES.split():
        packages = {signature.package for signature in usual}
        usual += [own for own in called_by(sample) if own.package not in packages]
    lines = dict.fromkeys(map(json.dumps, usual))
    others = {json.dumps(own) for own in cached() if own._replace(is_usual=True) not in usual}
    LIST.write_text("".join(f"{line}\n" for line in [*lines, *sorted(others)]), "utf-8")


if __name__ == "__main__":
    write()
