"""Painted landscapes with known labels, and ways to run the command line."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import skimage.data
from click.testing import CliRunner
from PIL import Image

from labelsearch.cli.main import main

ROOT = Path(__file__).parent.parent
SAMPLES = Path(skimage.data.data_dir)
NAMES = ["void", "sky", "grass", "sea", "building"]
COLORS = np.array([(0, 0, 0), (140, 185, 240), (70, 140, 50), (20, 70, 140), (170, 100, 80)])


def landscape(seed, size=(120, 160)):
    """RGB, and a mask of NAMES: sky over grass or sea, often with a building."""
    random = np.random.default_rng(seed)
    rows, columns = np.indices(size) / np.reshape(size, (2, 1, 1))
    horizon = random.uniform(0.25, 0.7) + random.uniform(-0.15, 0.15) * columns
    mask = np.where(rows < horizon, 1, 2 + seed % 2)
    if seed % 3:
        left = random.uniform(0, 0.65)
        mask[(abs(columns - left - 0.17) < 0.17) & (abs(rows - horizon) < 0.2)] = 4
    textures = [
        np.zeros(size),
        25 * rows,
        random.normal(0, 18, size),
        14 * np.sin(rows * random.uniform(90, 130)),
        22 * np.sign(np.sin(columns * random.uniform(60, 90))),
    ]
    colors = COLORS + random.normal(0, 8, COLORS.shape)
    rgb = colors[mask] + np.choose(mask, textures)[..., None]
    return rgb.clip(0, 255).astype(np.uint8), mask.astype(np.uint8)


def write_photos(folder, count, first=0):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(first, first + count):
        Image.fromarray(landscape(seed)[0]).save(folder / f"{seed}.jpg", quality=92)
    return folder


def write_dataset(root, seeds):
    for name in ("images", "labels"):
        (root / name).mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        rgb, mask = landscape(seed)
        mask[:4, :4] = 0
        Image.fromarray(rgb).save(root / "images" / f"{seed}.jpg", quality=92)
        Image.fromarray(mask).save(root / "labels" / f"{seed}.png")
    (root / "classes.txt").write_text("\n".join(NAMES) + "\n")
    return root


def run(*arguments, status=0, input=None):
    """In this process. Anything but a clean exit with ``status`` fails the test."""
    result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def command(*arguments):
    return [sys.executable, "-m", "labelsearch", *map(str, arguments)]


def run_process(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, timeout=120, **options)


def records(*arguments, **options):
    lines = run(*arguments, "--format", "jsonl", **options).stdout.splitlines()
    return [json.loads(line) for line in lines]


def one_line_error(*arguments, status=1):
    result = run(*arguments, status=status)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line


def names(hits):
    return [hit.path.name for hit in hits]


@contextmanager
def served(catalog_path, cache, *options):
    """The address of a real server."""
    arguments = command("serve", "--catalog", catalog_path, "--port", 0, *options)
    environment = {**os.environ, "XDG_CACHE_HOME": str(cache)}
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
