"""The form of a URL that may be shown and recorded. Only the form that the user gave is ever fetched."""

import os
import re
from urllib.parse import unquote
from zlib import crc32

# On the web, a token often stands in place of the user. Elsewhere the user may say where the file is, as on Azure.
_WEB_USER = re.compile(r"(?:(?<=http://)|(?<=https://))[^/?]*@", re.IGNORECASE)
_PASSWORD = re.compile(r"(://[^/:@]*):(?!:|[0-9]+/)(?:(?!::)[^@])*@(?:[^/]*@)?")
_QUERY = re.compile(r"(.*?https?://[^?]*|[^?]*(?=\?[^/=]+=))\?(.*)", re.IGNORECASE | re.DOTALL)
_SIGNING_PARAMETER = re.compile(
    r"(signature|token|secret|credential|expires|password|api.?key|access.?(key|id|key.?id)|key.pair.id)$|^x-(amz|goog)-"
    r"|^(sig|auth|authorization|policy|session|exp|hmac|jwt|s[eprtv]|spr|sk[eostv]|sk[ot]id)$",
    re.IGNORECASE,
)
_URL_IN_A_TEXT = re.compile(r"""[a-z][a-z0-9+]+://[^\s'"]+""", re.IGNORECASE)
_SHORTEST_SECRET = 6
"""A shorter value, such as the 1 of `page=1`, would be found all over a message."""


def without_secrets(address: str) -> str:
    """Drops the password and the query.

    A query may be all that tells two files apart, so a checksum stands for it. The parameters that only grant access
    are left out of that, since a signed link is the same file with every signature.
    """
    start, query = split_off_query(address)
    lasting = "&".join(pair for pair in query.split("&") if not _SIGNING_PARAMETER.search(pair.partition("=")[0]))
    return _WEB_USER.sub("", _PASSWORD.sub(r"\1@", start)) + checksum_of(lasting)


def as_earlier_recorded(address: str) -> str:
    """The name that release 0.2.0 recorded for a URL, with the user and a checksum of the whole query."""
    start, query = split_off_query(address)
    return _PASSWORD.sub(r"\1@", start) + checksum_of(query)


def split_off_query(address: str) -> tuple[str, str]:
    found = _QUERY.fullmatch(address)
    return (found[1], found[2]) if found else (address, "")


def checksum_of(query: str) -> str:
    return f"#{crc32(os.fsencode(query)):08x}" if query else ""


def text_without_secrets(text: str, address: str = "") -> str:
    """Cleans each URL in a command or a message, and takes out what the text quotes of the secrets of `address`."""
    text = _URL_IN_A_TEXT.sub(lambda url: without_secrets(url[0]), text)
    start, query = split_off_query(address)
    credentials = (found[0] for pattern in (_WEB_USER, _PASSWORD) for found in pattern.finditer(start))
    secrets = set(re.split("[:@&=]", "&".join([query, *credentials]).replace("://", "")))
    for secret in sorted(secrets | set(map(unquote, secrets)), key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "...")
    return text
