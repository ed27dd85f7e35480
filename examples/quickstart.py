"""Index a folder and search it, in a catalog that is thrown away afterwards.

python examples/quickstart.py [FOLDER]
"""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import skimage.data

from labelsearch import Catalog


def labelsearch(*arguments: object) -> None:
    words = list(map(str, arguments))
    print(f"\n$ labelsearch {shlex.join(words)}", flush=True)
    # -P, so that the installed package runs and not the folder of the same name in a checkout.
    if status := subprocess.run([sys.executable, "-P", "-m", "labelsearch", *words]).returncode:
        sys.exit(status)


folder = Path(sys.argv[1] if sys.argv[1:] else skimage.data.data_dir).resolve()
with tempfile.TemporaryDirectory() as scratch:
    path = Path(scratch, "quickstart.db")
    labelsearch("index", folder, "--catalog", path)
    with Catalog(path) as catalog:
        images = catalog.paths()
    if not images:
        sys.exit(f"{folder} has no images to search")
    query = next((image for image in images if image.name == "motorcycle_left.png"), images[0])
    labelsearch(
        "query", query, "--catalog", path, "--rerank", "semantic", "--html", "quickstart.html"
    )
print("\nOpen quickstart.html to see the hits and their label maps.")
