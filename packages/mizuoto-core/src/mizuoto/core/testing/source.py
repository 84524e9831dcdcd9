"""An engine's modules, read but not run."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.util import resolve_name
from pathlib import Path


@dataclass(frozen=True)
class Module:
    name: str
    path: Path

    @cached_property
    def tree(self) -> ast.Module:
        return ast.parse(self.path.read_bytes(), self.path)

    def at(self, node: ast.AST) -> str:
        return f"{self.path}:{getattr(node, 'lineno', 1)}"

    @cached_property
    def imports(self) -> list[tuple[ast.AST, str]]:
        """Every import, at any depth, by its full name: `from a import b` is "a.b"."""
        found: list[tuple[ast.AST, str]] = [(node, name) for node, name, _ in self._statements()]
        for node, name in self.calls():
            first = node.args[0] if node.args else None
            is_import = name in ("importlib.import_module", "__import__")
            if is_import and isinstance(first, ast.Constant) and str(first.value)[:1] != ".":
                found.append((node, str(first.value)))
        return found

    def calls(self) -> Iterator[tuple[ast.Call, str]]:
        return ((node, self.full_name(node.func)) for node in ast.walk(self.tree) if isinstance(node, ast.Call))

    def full_name(self, node: ast.AST) -> str:
        """The dotted name of an expression, with the module's import aliases undone."""
        if isinstance(node, ast.Attribute):
            return f"{self.full_name(node.value)}.{node.attr}"
        return self._aliases.get(node.id, node.id) if isinstance(node, ast.Name) else "?"

    @property
    def is_script(self) -> bool:
        tests = (ast.unparse(node.test) for node in self.tree.body if isinstance(node, ast.If))
        return "__name__ == '__main__'" in tests

    @cached_property
    def _aliases(self) -> dict[str, str]:
        return {alias: name for _, name, alias in self._statements() if alias}

    def _statements(self) -> Iterator[tuple[ast.AST, str, str | None]]:
        package = self.name if self.path.stem == "__init__" else self.name.rpartition(".")[0]
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                yield from ((node, alias.name, alias.asname) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((node, f"{base}.{alias.name}", alias.asname or alias.name) for alias in node.names)


def modules_in(folder: Path, package: str) -> list[Module]:
    return [
        Module(".".join([package, *path.relative_to(folder).with_suffix("").parts]).removesuffix(".__init__"), path)
        for path in sorted(folder.rglob("*.py"))
    ]


def is_within(name: str, *packages: str) -> bool:
    return any(name == package or name.startswith(f"{package}.") for package in packages)
