"""The windows of warm-up. The proposals are tuned afresh at the end of each, from that window's draws."""

# Stan doubles each window. Slower growth gives more updates in a short warm-up, each from fewer draws.
_GROWTH = 1.5


def window_ends(first: int, last_end: int) -> list[int]:
    """The steps at which the windows end. The first has `first` steps, and the last takes any remainder."""
    ends, length = [0], float(first)
    while ends[-1] + length * (1 + _GROWTH) <= last_end:
        ends.append(ends[-1] + round(length))
        length *= _GROWTH
    return [*ends[1:], last_end] if last_end >= first else []
