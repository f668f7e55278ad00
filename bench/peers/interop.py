"""Compiles the examples in docs/exchange.md that need another library, and runs each with its driver in tests/interop.

libtorch and the ONNX Runtime library come from the peers' Python packages; scripts/setup installs the rest.
"""

import argparse
import importlib.util
import os
import re
import subprocess
import tempfile
from pathlib import Path

import onnx.parser

ROOT = Path(__file__).resolve().parents[2]
NEGATE = '<ir_version: 8, opset_import: ["" : 13]> negate (float[2, 3] x) => (float[2, 3] y) { y = Neg(x) }'


def package_folder(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise SystemExit(f"the Python package {name} is missing; run scripts/setup peers")
    return Path(spec.origin).parent


def opencv_flags(_: Path) -> list[str]:
    return ["-isystem/usr/include/opencv4", "-lopencv_core"]


def libtorch_flags(_: Path) -> list[str]:
    torch = package_folder("torch")
    return [f"-isystem{torch}/include", f"-L{torch}/lib", f"-Wl,-rpath,{torch}/lib", "-ltorch_cpu", "-lc10"]


def onnxruntime_flags(folder: Path) -> list[str]:
    onnx.save(onnx.parser.parse_model(NEGATE), folder / "negate.onnx")
    # The package has the library under its full version, and the loader looks for the major one.
    library = folder / "libonnxruntime.so.1"
    library.symlink_to(next(package_folder("onnxruntime").glob("capi/libonnxruntime.so.*")))
    return [f"-isystem{os.environ['ONNXRUNTIME_INCLUDE']}", str(library), f"-Wl,-rpath,{folder}"]


FLAGS = {"opencv": opencv_flags, "libtorch": libtorch_flags, "onnxruntime": onnxruntime_flags}


def run_example(name: str, example: str, folder: Path) -> None:
    source, program = folder / f"{name}.cpp", folder / name
    source.write_text(f'{example}\n#include "interop/{name}.hpp"\nint main() {{ run_example(); }}\n')
    build = Path(os.environ["TENON_BRIDGE"]).parents[1]
    options = ["-std=c++23", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", f"-I{ROOT}/tests"]
    tenon = [f"-L{build}", f"-Wl,-rpath,{build}", "-ltenon", "-lfmt", "-lhwy", "-lpthreadpool"]
    compiler = os.environ.get("CXX", "c++")
    subprocess.run([compiler, *options, source, "-o", program, *tenon, *FLAGS[name](folder)], check=True)
    subprocess.run([program], cwd=folder, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/interop", description=__doc__)
    parser.add_argument("--only", choices=FLAGS)
    only = parser.parse_args().only
    page = (ROOT / "docs" / "exchange.md").read_text()
    examples = dict(re.findall(r"<!-- needs: (\w+) -->\n```cpp\n(.*?)```", page, flags=re.DOTALL))
    for name in [only] if only else FLAGS:
        with tempfile.TemporaryDirectory() as folder:
            run_example(name, examples[name], Path(folder))
        print(f"{name}: ok", flush=True)


if __name__ == "__main__":
    main()
