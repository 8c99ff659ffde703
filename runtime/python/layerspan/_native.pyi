from collections.abc import Callable
from typing import final

version: str

def load(
    options: list[tuple[str, bytes]],
    report: Callable[[str, int, int], object] | None,
    notes: list[str],
    /,
) -> Engine: ...
def plan(options: list[tuple[str, bytes]], notes: list[str], /) -> tuple[str, str]:
    """As JSON and as text."""

@final
class Engine:
    def client(self, options: list[tuple[str, bytes]], /) -> Client: ...
    def plan(self) -> str: ...
    def losses(self) -> list[str]:
        """A line for each lost replica, while another is left."""

    def close(self) -> None: ...

@final
class Client:
    """A queue of jobs. One thread at a time uses it, but any may close it."""

    def add(self, text: bytes, /) -> bool:
        """Whether there is room for another."""

    def take(self) -> tuple[str, list[int], float, bool, list[str]]:
        """Starts all jobs and removes the oldest: its text, tokens, score, cut and warnings."""

    def read(self) -> tuple[str, bool]:
        """The oldest job's next piece, and whether that is its last."""

    def close(self) -> None: ...
