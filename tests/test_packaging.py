import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_module_under_flowprism_and_runs_outside_the_checkout(tmp_path, capture):
    source = tmp_path / "source"
    for name in ("model", "stream"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = {name for name in wheel.namelist() if ".dist-info" not in name}

    files = [path for name in ("model", "stream") for path in (ROOT / name).rglob("*.*")]
    files = [path for path in files if "__pycache__" not in path.parts]
    assert packed == {f"flowprism/{path.relative_to(ROOT)}" for path in files}
    program = "import flowprism.stream.cli as cli; print(cli.__file__); cli.main()"
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    output = subprocess.check_output(
        [sys.executable, "-c", program, "inspect", capture], env=environment, cwd=tmp_path, text=True
    )
    assert output.startswith(str(tmp_path / "site"))
    assert ["format", "flowprism"] in map(str.split, output.splitlines())
