"""Jinja manifests in which every expression is one JSON value, so text never becomes structure."""

import json
import re
import traceback
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import yaml
from jinja2 import meta

from kubevet import limits
from kubevet.cluster.manifests import read_yaml
from kubevet.cluster.objects import Json
from kubevet.discovery.facts import ClusterFacts
from kubevet.errors import KubevetError, nearest
from kubevet.scenario.bundle import ROOT
from kubevet.scenario.shapes import check_shape

SUFFIX = ".yaml.j2"
# JSON may hold these as they are; YAML would refuse them, or read them as line breaks.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")

# A template is a small program, and a mistake in it may raise any of these.
_TEMPLATE_ERRORS = (
    *(jinja2.TemplateError, SyntaxError, RecursionError, MemoryError, OSError),
    *(TypeError, ValueError, ArithmeticError, LookupError, AttributeError),
)


def restricted(users_are_assigned: bool = False) -> Json:
    """Return the security contexts that Pod Security's `restricted` level asks for."""
    user = (
        {} if users_are_assigned else dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), 65534)
    )
    return {
        "pod": {"runAsNonRoot": True, **user, "seccompProfile": {"type": "RuntimeDefault"}},
        "container": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }


def container_security(facts: ClusterFacts) -> Json:
    """Return the `restricted` security context for a container of ours in a team's pod."""
    safe = restricted(any(each.assigns_users for each in facts.present))
    safe["pod"].pop("fsGroup", None)
    return {**safe["pod"], **safe["container"], "readOnlyRootFilesystem": True}


def to_json(value: object) -> str:
    # `str` raises for an undefined variable, however deeply it is nested.
    text = json.dumps(value, ensure_ascii=False, default=str)
    return _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class _Loader(jinja2.FileSystemLoader):
    def get_source(
        self, environment: jinja2.Environment, template: str
    ) -> tuple[str, str, Callable[[], bool]]:
        paths = (Path(folder, template) for folder in self.searchpath)
        path = next(filter(Path.is_file, paths), None)
        if path and path.stat().st_size > limits.TEMPLATE_BYTES:
            raise limits.TooLarge(f"Template {path}", limits.TEMPLATE_BYTES)
        return super().get_source(environment, template)


class Templates:
    """Templates by name, from the first folder that has one."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._loader = _Loader(folders, encoding="utf-8-sig")
        self._jinja = jinja2.Environment(
            loader=self._loader,
            undefined=jinja2.StrictUndefined,
            finalize=to_json,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
        )
        self._jinja.filters["json"] = to_json
        self._jinja.globals["restricted"] = restricted()

    def script(self, name: str, *arguments: object) -> list[str]:
        """Return the command that runs `scripts/NAME.sh`. The script sees its name as `$0`."""
        try:
            files = "parts/script.sh", f"scripts/{name}.sh"
            source = "".join(self._loader.get_source(self._jinja, each)[0] for each in files)
        except jinja2.TemplateNotFound:
            scripts = map(Path, self._jinja.list_templates(["sh"]))
            known = (each.stem for each in scripts if each.parent.name == "scripts")
            raise KubevetError(f"There is no script {name!r}. {nearest(name, known)}") from None
        except _TEMPLATE_ERRORS as error:
            raise KubevetError(f"Script {name!r}: {error}.") from None
        # The kubelet expands $(NAME) in a command, and turns $$ into $.
        return ["sh", "-c", source.replace("$$", "$$$$"), name, *map(str, arguments)]

    def is_shipped(self, name: str) -> bool:
        """Say whether the template is kubevet's own, and not one from a team's suite."""
        file = self._jinja.get_template(_file(name)).filename
        return Path(file or "").resolve().is_relative_to(ROOT / "templates")

    def has_shipped(self, name: str) -> bool:
        """Say whether kubevet ships a template of that name, which a team's may replace."""
        return (ROOT / "templates" / _file(name)).is_file()

    def compile_all(self) -> None:
        """Compile the templates before workers fork. A broken template fails when it is used."""
        for name in self._jinja.list_templates(extensions=["j2"]):
            try:
                self._jinja.get_template(name)
            except (*_TEMPLATE_ERRORS, KubevetError):
                continue

    def render(self, name: str, values: Mapping[str, Any]) -> list[Json]:
        what = f"Template {name!r}"
        try:
            text = _rendered(self._jinja.get_template(_file(name)), values, what)
            documents = [each for each in read_yaml(text, what) if each is not None]
            # As the server will get them: each alias a copy, and nothing that JSON cannot say.
            manifests: list[Json] = json.loads(json.dumps(documents, allow_nan=False))
        except jinja2.TemplateNotFound as error:
            known = (each.removesuffix(SUFFIX) for each in self._jinja.list_templates(["j2"]))
            missing = str(error.name).removesuffix(SUFFIX)
            raise KubevetError(
                f"There is no template {missing!r}. {nearest(missing, known)}"
            ) from None
        except yaml.YAMLError as error:
            hint = 'An expression must be a whole value: {{ "gpu-" ~ name }}, not gpu-{{ name }}.'
            raise KubevetError(f"Template {name!r} is not valid YAML: {error}\n{hint}") from None
        except _TEMPLATE_ERRORS as error:
            raise KubevetError(f"{what}{_line(error)}: {_cause(error)}.") from None
        for manifest in manifests or [{}]:
            check_shape(manifest, what)
        return manifests

    def refuse_unused(self, name: str, given: Collection[str]) -> None:
        """A value that the template never reads is most likely misspelt."""
        used: set[str] = set()
        files = [_file(name)]
        try:
            for file in files:
                tree = self._jinja.parse(self._loader.get_source(self._jinja, file)[0])
                used |= meta.find_undeclared_variables(tree)
                files += {*filter(None, meta.find_referenced_templates(tree))} - {*files}
        except _TEMPLATE_ERRORS:
            return  # rendering explains it
        if unused := set(given) - used:
            variable = min(unused)
            hint = nearest(variable, used)
            raise KubevetError(f"Template {name!r} has no variable {variable!r}. {hint}")


def render_text(path: Path, values: Mapping[str, str]) -> str:
    """Render a plain-text template, such as an instance's user data."""
    what = f"Template {path}"
    try:
        source = limits.read_limited(path, limits.TEMPLATE_BYTES, what).decode("utf-8-sig")
        options: dict[str, Any] = {
            "undefined": jinja2.StrictUndefined,
            "keep_trailing_newline": True,
        }
        return _rendered(jinja2.Template(source, **options), values, what)
    except _TEMPLATE_ERRORS as error:
        raise KubevetError(f"{what}: {_cause(error)}. It is given: {', '.join(values)}.") from None


def _rendered(template: jinja2.Template, values: Mapping[str, Any], what: str) -> str:
    parts, size = [], 0
    for part in template.generate({"range": _limited_range, **values}):
        parts.append(part)
        if (size := size + len(part)) > limits.YAML_BYTES:
            raise limits.TooLarge(f"{what}, once rendered,", limits.YAML_BYTES)
    return "".join(parts)


def _limited_range(*bounds: int) -> range:
    if len(numbers := range(*bounds)) > limits.RANGE:
        raise ValueError(f"a range has at most {limits.RANGE:,} numbers")
    return numbers


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it includes or calls itself without end, or is nested too deeply"
    return str(error) or type(error).__name__


def _file(name: str) -> str:
    return name if name.endswith(".j2") else name + SUFFIX


def _line(error: Exception) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.endswith(".j2")]
    return f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
