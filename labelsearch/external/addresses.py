"""Which network addresses a result list may make us connect to."""

from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")


def is_public(address: str) -> bool:
    """False for loopback, private, link-local and every other special range, however wrapped."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    if isinstance(parsed, IPv6Address):
        inner = IPv4Address(parsed.packed[-4:]) if parsed in _NAT64 else None
        if inner := inner or parsed.ipv4_mapped or parsed.sixtofour:
            return is_public(str(inner))
        return parsed in _GLOBAL_UNICAST and parsed.is_global and not parsed.teredo
    # Older Pythons count most of 192.0.0.0/24, which is for protocol assignments, as global.
    return parsed.is_global and not parsed.is_multicast and parsed.packed[:3] != b"\xc0\0\0"
