"""Builds an HTTP request from templates, so that a parameter is only ever data."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, urlencode

from yarl import URL

from interlock._shared.jsonio import canonical
from interlock.errors import InvalidInput, SetupError
from interlock_activities.executors.outbound import multipart
from interlock_activities.executors.outbound.forms import form_fields
from interlock_activities.executors.outbound.target import HttpTarget, Upload
from interlock_activities.executors.redaction import Secrets
from interlock_core import templates
from interlock_core.catalogue import endpoints
from interlock_core.catalogue.schemas import parameter
from interlock_core.config import secrets
from interlock_core.templates import MissingField, as_text, value_at

_PLACE = re.compile(f"{secrets.REFERENCE.pattern}|{templates.FIELD.pattern}")
_AUTHORITY = re.compile(r"(?i)https?://[^/?]*")
_BEFORE_HOST = re.compile(r"(?:\$\{[^{}]+\}|[^/?])*@")
_DOTS = re.compile(r"(?:^|[/\\])\.\.?(?:[/\\;]|$)")
_LONGEST_IN_URL = 8000  # servers commonly refuse a longer line
_NOT_A_URL = "with its ${references} filled in, the URL is not a valid http(s) URL"
_CONTENT_TYPES = {"json": "application/json", "form": "application/x-www-form-urlencoded"}

Values = Mapping[str, Any]
Escape = Callable[[str, Any], str]


class Request(NamedTuple):
    method: str
    url: URL
    headers: dict[str, str]
    body: bytes | None


class _Field(NamedTuple):
    path: str
    escape: Escape


class _Text:
    """A template, split once. Values fill it in one pass, so none is read as a template."""

    def __init__(
        self, template: str, vault: Secrets, escape: Escape, spell: Callable[[str], str] = str
    ) -> None:
        """`escape` is for parameters. `spell` is for the config's own text and its secrets."""
        self._parts: list[str | Callable[[], str] | _Field] = []
        position = 0
        for place in _PLACE.finditer(template):
            self._parts.append(spell(template[position : place.start()]))
            position = place.end()
            if place[2]:
                in_query = escape is _in_path and "?" in template[:position]
                self._parts.append(_Field(place[2], _in_query if in_query else escape))
            else:
                read = partial(_read_secret, place, vault, spell)
                value = read()  # a file is read now too, so that a wrong path shows at start-up
                self._parts.append(read if place[1].startswith("file:") else value)
        self._parts.append(spell(template[position:]))
        self._parts = [part for part in self._parts if part]
        is_fixed = all(isinstance(part, str) for part in self._parts)
        self.fixed = self.fill({}) if is_fixed else None
        self.reads_params = any(isinstance(p, _Field) and p.path != "$id" for p in self._parts)

    def fill(self, values: Values, sample: str | None = None) -> str:
        filled = ""
        for part in self._parts:
            if isinstance(part, str):
                filled += part
            elif isinstance(part, _Field):
                if part.path.startswith("$result") and "$result" not in values:
                    filled += "0"  # parameters are checked before there is an answer
                    continue
                filled += sample or part.escape(part.path, value_at(values, part.path))
            else:
                filled += part()
        return filled


def _read_secret(place: re.Match[str], vault: Secrets, spell: Callable[[str], str]) -> str:
    if spell is not _url_text:
        return spell(vault.resolve(place[1]))
    before, after = place.string[: place.start()], place.string[place.end() :]
    in_authority = _AUTHORITY.fullmatch(secrets.REFERENCE.sub("", before))
    if (in_authority and _BEFORE_HOST.match(after)) or ("?" in before and before.endswith("=")):
        return quote(vault.resolve(place[1]), safe="")  # a password, or a value in the query
    return spell(vault.resolve(place[1], may_be_host=bool(in_authority)))


class RequestTemplate:
    def __init__(self, http: HttpTarget, vault: Secrets, sends_params: bool = True) -> None:
        vault.remember_written(http.url, http.headers)
        self._method, self._encoding = http.method, http.encoding
        self._url = _Text(http.url, vault, _in_path, _url_text)
        self._files = {field: _upload(field, one, vault) for field, one in http.files.items()}
        texts = [http.url, *(text for one in http.files.values() for text in one.templates)]
        self._used = {"$id", *(field for text in texts for field in templates.fields(text))}
        self._body = None if http.body is None else _compile(http.body, vault)
        self._sends_params = sends_params

        headers = dict(http.headers)
        defaults = {"Idempotency-Key": "{$id}"} if sends_params else {}
        if http.method != "GET" and http.encoding in _CONTENT_TYPES:
            defaults["Content-Type"] = _CONTENT_TYPES[http.encoding]
        configured = {name.lower() for name in headers}
        headers |= {name: text for name, text in defaults.items() if name.lower() not in configured}
        self._headers = {
            name: _Text(text, vault, _in_header, _header_text) for name, text in headers.items()
        }
        self._fixed_url = self._url.fixed and self._address(self._url.fixed)
        self._takes_any_params = (
            self._body is None
            and http.method != "GET"
            and http.encoding == "json"
            and not any(text.reads_params for text in (self._url, *self._headers.values()))
        )
        one, other = (self._address(self._url.fill({}, sample)) for sample in "ab")
        if one.raw_authority != other.raw_authority:
            raise SetupError(_NOT_A_URL)

    def check(self, params: Values) -> None:
        """Raises InvalidInput unless these parameters make a request."""
        if self._takes_any_params:
            return
        # A secret's file that is missing now may be back by the time of dispatch.
        with suppress(SetupError):
            self.build("id", params, with_json=False)  # any parameters can be written as JSON

    def build(self, action_id: str, params: Values, *, with_json: bool = True) -> Request:
        """InvalidInput blames a parameter, and SetupError a secret."""
        values = {**params, "$id": action_id}
        url = self._url.fixed or self._url.fill(values)
        headers = {name: text.fixed or text.fill(values) for name, text in self._headers.items()}
        payload: Any = {}
        if self._body:
            payload = self._body(values)
        elif self._sends_params:
            payload = {name: value for name, value in params.items() if name not in self._used}

        body = None
        if self._method == "GET":
            url = _with_query(url, payload)
        elif self._encoding == "multipart":
            files = {field: fill(values) for field, fill in self._files.items()}
            body, headers["Content-Type"] = multipart.encode(form_fields(payload), files)
        elif payload or self._method != "DELETE":
            if self._encoding == "form":
                body = urlencode(form_fields(payload)).encode()
            elif with_json:
                body = _json(payload)
        if len(url) > _LONGEST_IN_URL:
            raise InvalidInput(f"the parameters make a URL of over {_LONGEST_IN_URL} characters")
        address = (url == self._url.fixed and self._fixed_url) or self._address(url)
        return Request(self._method, address, headers, body)

    @staticmethod
    def _address(text: str) -> URL:
        try:
            url = URL(text, encoded=True)
            if url.scheme in ("http", "https") and url.port and "%" not in (url.raw_host or "%"):
                return url
        except ValueError:
            pass
        raise SetupError(_NOT_A_URL)


def _json(payload: Any) -> bytes:
    try:
        return canonical(payload)
    except InvalidInput:  # `as_integers` made a number that canonical JSON has no form for
        return json.dumps(payload, separators=(",", ":")).encode()


def _url_text(text: str) -> str:
    return quote(text, safe="%/:?&=@[]!$'()*+,;")


def _header_text(text: str) -> str:
    if endpoints.CONTROL.search(text):
        raise SetupError("a secret in a header holds a line break or another control character")
    return text


def _scalar(field: str, value: Any) -> str:
    if value is None or isinstance(value, dict | list):
        raise InvalidInput(f"parameter '{field}' must be a string, a number or a boolean")
    return as_text(value)


def _in_path(field: str, value: Any) -> str:
    # Some servers decode %2F before they resolve dots, so escaping alone is not enough.
    if _DOTS.search(_scalar(field, value)):
        raise InvalidInput(
            f"parameter '{field}' goes in a URL, so it cannot hold . or .. as a step"
        )
    return _in_query(field, value)


def _in_query(field: str, value: Any) -> str:
    # To most APIs, an empty id or filter means "all of them".
    if value == "":
        raise InvalidInput(f"parameter '{field}' goes in a URL, so it cannot be empty")
    return quote(_scalar(field, value), safe="")


def _in_header(field: str, value: Any) -> str:
    text = _scalar(field, value)
    if endpoints.CONTROL.search(text) or text != text.strip() or len(text) > _LONGEST_IN_URL:
        raise InvalidInput(f"parameter '{field}' goes in a header, so it must be one trimmed line")
    return text


def _compile(template: Any, vault: Secrets) -> Callable[[Values], Any]:
    if isinstance(template, dict | list):
        keys = template if isinstance(template, dict) else range(len(template))
        members = [(key, _compile(template[key], vault), _is_field(template[key])) for key in keys]

        def fill(values: Values) -> Any:
            filled = {}
            for key, member, optional in members:
                try:
                    filled[key] = member(values)
                except MissingField:
                    if not optional:
                        raise
            return filled if isinstance(template, dict) else list(filled.values())

        return fill
    if _is_field(template):
        return lambda values: value_at(values, template[1:-1])
    if isinstance(template, str):
        return _Text(template, vault, lambda _, value: as_text(value)).fill
    return lambda _: template


def _upload(field: str, upload: Upload, vault: Secrets) -> Callable[[Values], multipart.File]:
    texts = (
        _Text(upload.name, vault, _scalar),
        _Text(upload.content, vault, _scalar),
        _Text(upload.type, vault, _in_header, _header_text),
    )

    def fill(values: Values) -> multipart.File:
        name, content, media_type = (text.fill(values) for text in texts)
        return multipart.file_of(field, name, content, media_type, upload.base64)

    return fill


def _is_field(template: Any) -> bool:
    """A lone `{field}` keeps its value's type, and is left out if the parameter is."""
    return isinstance(template, str) and bool(templates.FIELD.fullmatch(template))


def _with_query(url: str, payload: Values) -> str:
    if not payload:
        return url
    _, has_query, fixed = url.partition("?")
    for name, _ in parse_qsl(fixed, keep_blank_values=True):
        if name in payload:
            raise InvalidInput(f"{parameter([name])} is already set by the action's URL")
    return url + ("&" if has_query else "?") + urlencode(form_fields(payload), quote_via=quote)
