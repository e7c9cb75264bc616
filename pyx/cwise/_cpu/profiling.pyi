from collections.abc import Callable

PROFILE_CALLBACKS: list[Callable[[str, int, int, int, int], None]]
