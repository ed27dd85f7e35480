"""Thumbnails, coloured label maps and overlays."""

import base64
import io
from collections.abc import Mapping

from PIL import Image, ImageDraw, ImageFont

from labelsearch.arrays import Array
from labelsearch.classes import Classes
from labelsearch.images import ImageSource, load_image, upright_size
from labelsearch.scene import Scene

THUMBNAIL_SIDE = 320
OVERLAY_SIDE = 1024
_LEGEND_ROW = 22
_LEGEND_WIDTH = 200
_LEGEND_CLASSES = 16


def fitted(image: ImageSource, side: int) -> Image.Image:
    """Upright, and shrunk if need be to fit a square."""
    height, width = upright_size(image)
    scale = min(1, side / max(height, width))
    size = max(1, round(height * scale)), max(1, round(width * scale))
    return Image.fromarray(load_image(image, size))


def colored_labels(labels: Array, classes: Classes) -> Image.Image:
    picture = Image.fromarray(labels)
    picture.putpalette(classes.palette.tobytes())
    return picture


def encoded(picture: Image.Image) -> tuple[bytes, str]:
    """The bytes and their media type: PNG for a label map, JPEG for a photo."""
    kind = "png" if picture.mode == "P" else "jpeg"
    content = io.BytesIO()
    picture.save(content, kind, quality=82)
    return content.getvalue(), f"image/{kind}"


def data_uri(picture: Image.Image) -> str:
    content, media_type = encoded(picture)
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def overlay(image: ImageSource, scene: Scene) -> Image.Image:
    """The photo under its labels' colours, with a legend on the right."""
    photo = fitted(image, OVERLAY_SIDE)
    labels = scene.label_map(photo.size[::-1])
    tinted = Image.blend(photo, colored_labels(labels, scene.classes).convert("RGB"), 0.55)
    legend = _legend(scene.shares(), scene.classes)
    sheet = Image.new(
        "RGB", (photo.width + legend.width, max(photo.height, legend.height)), "white"
    )
    sheet.paste(tinted)
    sheet.paste(legend, (photo.width, 0))
    return sheet


def _legend(shares: Mapping[str, float], classes: Classes) -> Image.Image:
    shown = list(shares.items())[:_LEGEND_CLASSES]
    legend = Image.new("RGB", (_LEGEND_WIDTH, _LEGEND_ROW * len(shown) + 12), "white")
    pen, font = ImageDraw.Draw(legend), ImageFont.load_default(14)
    for row, (name, share) in enumerate(shown):
        top = 8 + row * _LEGEND_ROW
        pen.rectangle((10, top, 26, top + 16), classes.colors[classes.names.index(name)])
        pen.text((34, top), name[:15], "black", font)
        pen.text((_LEGEND_WIDTH - 8, top), f"{share:.1%}", "dimgray", font, anchor="ra")
    return legend
