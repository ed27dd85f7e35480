"""Small copies of images, to look at."""

import io

from PIL import Image

from labelsearch.images import ImageSource, load_image, upright_size

THUMBNAIL_SIDE = 320


def fitted(image: ImageSource, side: int) -> Image.Image:
    """Upright, and shrunk if need be to fit a square."""
    height, width = upright_size(image)
    scale = min(1, side / max(height, width))
    size = max(1, round(height * scale)), max(1, round(width * scale))
    return Image.fromarray(load_image(image, size))


def thumbnail(image: ImageSource, side: int = THUMBNAIL_SIDE) -> bytes:
    """A JPEG, without the original's metadata."""
    content = io.BytesIO()
    fitted(image, side).save(content, "JPEG", quality=82)
    return content.getvalue()
