import shutil
import subprocess
import sys
import zipfile

from support import ROOT


def test_the_wheel_has_every_file_even_without_symlinks(tmp_path):
    source = tmp_path / "source"
    ignored = shutil.ignore_patterns("__pycache__", "cli", "db")
    for name in ("labelsearch", "cli", "db"):
        shutil.copytree(ROOT / name, source / name, ignore=ignored)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    expected = {
        f"labelsearch/{path.relative_to(source).as_posix().removeprefix('labelsearch/')}"
        for path in source.glob("*/**/*.*")
    }
    for name in ("cli", "db"):  # as git checks a link out on Windows
        (source / "labelsearch" / name).write_text(f"../{name}")
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
        assert wheel.getinfo("labelsearch/models/parser.npz").file_size <= 5_000_000
