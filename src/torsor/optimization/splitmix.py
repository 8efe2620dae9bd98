"""Random numbers for compiled loops, by SplitMix64 (Steele, Lea and Flood 2014)."""

from torsor.compiler import compiled


@compiled
def uniform(key: int, count: int) -> float:
    """A uniform number in (0, 1]: a hash of a stream's key and of a count. The masks make the shifts unsigned."""
    z = key + count * -0x61C8864680B583EB
    z = (z ^ (z >> 30 & (1 << 34) - 1)) * -0x40A7B892E31B1A47
    z = (z ^ (z >> 27 & (1 << 37) - 1)) * -0x6B2FB644ECCEEE15
    return (((z ^ (z >> 31 & (1 << 33) - 1)) & (1 << 53) - 1) + 1) / 2.0**53
