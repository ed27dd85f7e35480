"""The search engines whose responses are read as they come, as JMESPath expressions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Engine:
    name: str
    sign: str
    """True of this engine's responses, with or without results."""
    items: str
    images: tuple[str, ...] = ()
    """The image, then its thumbnail. None where each user's index has fields of its own."""
    on_the_web: bool = True


# No engine has these, so a list that does is the user's own.
_OWN_FIELDS = "path || image_url || imageUrl || img_url"

ENGINES = (
    Engine(
        "Google Custom Search",
        f"kind == 'customsearch#search' || items[?link] && !(items[?{_OWN_FIELDS}])",
        "items",
        ("link", "image.thumbnailLink"),
    ),
    Engine(
        "SerpApi",
        "images_results || search_metadata.status == 'Success'",
        "images_results",
        ("original", "thumbnail"),
    ),
    Engine("Unsplash", "results[?urls]", "results", ("urls.regular", "urls.small")),
    Engine(
        "Openverse",
        f"results[?url || thumbnail] && !(results[?{_OWN_FIELDS}])",
        "results",
        ("url", "thumbnail"),
    ),
    Engine("Flickr", "type(photos.photo) == 'array'", "photos.photo", ("url_l || url_m", "url_s")),
    Engine("Pexels", "photos[?type(src) == 'object']", "photos", ("src.large", "src.medium")),
    Engine("Elasticsearch", "type(hits.hits) == 'array'", "hits.hits", on_the_web=False),
    Engine("clip-retrieval", f"[?url] && !([?{_OWN_FIELDS}])", "@", ("url",)),
)

# What those engines send in place of results when a request fails.
FAILURE = (
    "error.message || error.reason || error || errors[0] || detail || stat == 'fail' && message"
)
