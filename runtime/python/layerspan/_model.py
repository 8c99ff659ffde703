"""Loading, planning and running."""

from __future__ import annotations

import json
import threading
import warnings
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Any, overload

from . import _native
from ._errors import Error, LostTextWarning, PlacementWarning
from ._options import Option, Path, pairs
from ._results import Plan, Result


def load(
    model: Path | None = None,
    *,
    progress: Callable[[str, int, int], object] | None = None,
    **options: Option,
) -> Model:
    """Loads a folder or a hub id. Options are the command's flags, as in `max_new_tokens=50`.

    `progress(task, done_bytes, total_bytes)` hears of downloads and loading, on another thread.
    """
    notes: list[str] = []
    settings = pairs({"model": model, "any_languages": True, **options})
    loaded = Model(_native.load(settings, progress, notes))
    _warn(notes, PlacementWarning, depth=1)
    return loaded


def plan(model: Path | None = None, **options: Option) -> Plan:
    """Says where layers would run, without weights. `devices` may name cards, as in "t4,t4"."""
    notes: list[str] = []
    facts, text = _native.plan(pairs({"model": model, **options}), notes)
    _warn(notes, PlacementWarning, depth=1)
    made = Plan(json.loads(facts))
    made.text = text.rstrip("\n")
    return made


class Model:
    """A loaded model. Threads may share it, and their calls are batched together."""

    def __init__(self, engine: _native.Engine) -> None:
        self._engine = engine
        self._losses: list[str] = []

    @property
    def plan(self) -> dict[str, Any]:
        """The plan that is running, as `layerspan plan --json` gives it."""
        facts: dict[str, Any] = json.loads(self._engine.plan())
        return facts

    @overload
    def translate(  # type: ignore[overload-overlap]
        self, texts: str, source: str | None = None, target: str | None = None, **options: Option
    ) -> Result: ...
    @overload
    def translate(
        self,
        texts: Iterable[str],
        source: str | None = None,
        target: str | None = None,
        **options: Option,
    ) -> list[Result]: ...
    def translate(
        self,
        texts: Iterable[str],
        source: str | None = None,
        target: str | None = None,
        **options: Option,
    ) -> Result | list[Result]:
        """A result for each text, in order. Languages and options default to those of `load`."""
        return self._run(texts, {"translate": True, "source": source, "target": target, **options})

    @overload
    def generate(self, texts: str, **options: Option) -> Result: ...  # type: ignore[overload-overlap]
    @overload
    def generate(self, texts: Iterable[str], **options: Option) -> list[Result]: ...
    def generate(self, texts: Iterable[str], **options: Option) -> Result | list[Result]:
        """Continues each text, or answers it if the model has an encoder."""
        return self._run(texts, {"translate": False, **options})

    def stream(self, text: str, **options: Option) -> Stream:
        """One result in pieces, as they are made. It translates if it or `load` has languages."""
        client = self._engine.client(pairs({**options, "stream": True}))
        self._warn_of_losses(depth=1)
        client.add(_encode(text))
        return Stream(client)

    def close(self) -> None:
        """Frees the devices. Calls in progress on other threads raise CancelledError."""
        self._engine.close()

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run(self, texts: Iterable[str], options: dict[str, Option]) -> Result | list[Result]:
        results: list[Result] = []
        with closing(self._engine.client(pairs(options))) as client:
            if isinstance(texts, str):
                client.add(_encode(texts))
                results.append(_take(client, "", depth=2))
            else:
                try:
                    _run_all(client, texts, results)
                except Error as error:
                    error.args = (f"texts[{len(results)}]: {error}",)
                    error.results = results
                    raise
        self._warn_of_losses(depth=2)
        return results[0] if isinstance(texts, str) else results

    def _warn_of_losses(self, depth: int) -> None:
        known, self._losses = self._losses, self._engine.losses()
        _warn((loss for loss in self._losses if loss not in known), PlacementWarning, depth + 1)


class Stream:
    """Yields pieces of text. After the last, `result` is the whole."""

    def __init__(self, client: _native.Client) -> None:
        self.result: Result | None = None
        self._client = client
        self._reading = threading.Lock()

    def __iter__(self) -> Stream:
        return self

    def __next__(self) -> str:
        with self._reading:
            while self.result is None:
                piece, last = self._client.read()
                if last:
                    self.result = _take(self._client, "", depth=1)
                if piece:
                    return piece
        raise StopIteration

    def close(self) -> None:
        """Cancels the rest, as dropping the stream does. Any thread may call it."""
        self._client.close()

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _run_all(client: _native.Client, texts: Iterable[str], results: list[Result]) -> None:
    """Keeps the engine's queue full. The texts before a refused one are finished first."""
    added, refusal = 0, None
    for text in texts:
        try:
            has_room = client.add(_encode(text))
        except Error as error:
            refusal = error
            break
        added += 1
        if not has_room:
            results.append(_take(client, f"texts[{len(results)}]: ", depth=3))
    while len(results) < added:
        results.append(_take(client, f"texts[{len(results)}]: ", depth=3))
    if refusal:
        raise refusal


def _encode(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"a text must be a str, not {type(text).__name__}")
    return text.encode(errors="surrogatepass")  # for the library to refuse


def _take(client: _native.Client, place: str, depth: int) -> Result:
    text, tokens, score, cut, losses = client.take()
    result = Result(text)
    result.tokens, result.score, result.warnings = tokens, score, losses
    result.finish = "length" if cut else "stop"
    _warn((place + loss for loss in losses), LostTextWarning, depth + 1)
    return result


def _warn(lines: Iterable[str], category: type[Warning], depth: int) -> None:
    """`depth` counts this package's frames above this one, so that the user's line is named."""
    for line in lines:
        warnings.warn(line, category, stacklevel=depth + 2)
