"""Finds or makes the machine code of another form of some loops, such as that for lanes, and links it."""

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any

from torsor.compiler.runtime import cache
from torsor.compiler.runtime.loops import compiling, link, named
from torsor.compiler.runtime.sources import code_key
from torsor.compiler.runtime.threads import process_lock

Note = Callable[[Any], None]  # Takes a `NamedModule`.

_linking = process_lock()


class Variant:
    """`write` notes its modules in turn, and is called only if the cache has nothing under `key`.

    `addresses` has each module's export, in their order, once it is loaded. The code then stays while this is held.
    """

    def __init__(self, key: str, write: Callable[[Note], None]) -> None:
        self.addresses: dict[str, int] = {}
        self._key = key
        self._write = write
        self._libraries: dict[str, Any] = {}

    def is_cached(self) -> bool:
        return bool(self.addresses or cache.read(self._key))

    @contextlib.contextmanager
    def loading(self) -> Iterator[None]:
        """Loads it. Other cores compile what the cache lacks while the block runs."""
        if self.addresses:
            yield
            return
        listed = json.loads(cache.read(self._key) or "[]")  # The name, the imports and the key of each module.
        codes = [cache.read(key) for _, _, key in listed]
        if listed and all(codes):
            yield
        else:
            listed, codes = [], []
            yield from self._compile(listed, codes)
        self._link(listed, codes)

    def _compile(self, listed: list[Any], codes: list[bytes | None]) -> Iterator[None]:
        """Fills the lists. It yields once all is written, while other cores compile."""
        from torsor.compiler.runtime.helpers import Compilation  # A warm start never imports the compiler.

        def note(module: Any) -> None:
            key = code_key(module.text)
            listed.append([module.name, module.imports, key])
            codes.append(cache.read(key))  # Scenes with other stages share most modules.
            if codes[-1] is None:
                compilation.add(module.text)

        with contextlib.closing(Compilation()) as compilation:
            self._write(note)
            yield
            missing = [k for k, code in enumerate(codes) if code is None]
            for k, code in zip(missing, compilation.results(), strict=True):
                cache.write(listed[k][2], code)
                codes[k] = code
        cache.write(self._key, json.dumps(listed).encode())

    def _link(self, listed: list[Any], codes: list[Any]) -> None:
        own = {name for name, _, _ in listed}
        plain = {name: named(name) for _, imports, _ in listed for name in imports if name not in own}
        with compiling(*plain.values()):
            pass
        with _linking():
            for (name, imports, _), code in zip([] if self.addresses else listed, codes, strict=False):
                others = {callee: self._libraries[callee][callee] for callee in imports if callee in own}
                self._libraries[name] = link(code, name, [plain[n] for n in imports if n in plain], others)
            self.addresses = {name: library[name] for name, library in self._libraries.items()}
