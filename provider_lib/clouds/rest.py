"""Calls to an API that speaks JSON, tried again when they are throttled."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import requests
import tenacity
from pydantic_core import from_json
from requests.adapters import HTTPAdapter

from provider_lib.clouds.asking import MOST_CALLS_AT_ONCE, Inquiry, Refused
from provider_lib.clouds.view import Reason

Json = dict[str, Any]

_MOST_ATTEMPTS = 5
_BACKOFF = tenacity.wait_exponential(0.5, 8) + tenacity.wait_random(0, 0.5)
_REASONS: dict[int, Reason] = {401: "expired", 403: "denied", 429: "throttled"}
_REASONS |= dict.fromkeys((500, 502, 503, 504), "unreachable")
# Compute Engine throttles with a 403. Source: its "Rate quotas".
_RATE_LIMITS = {"rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED"}


class HttpRefused(Refused):
    def __init__(self, call: str, reply: requests.Response, codes: list[str], login: str) -> None:
        self.status = reply.status_code
        after = reply.headers.get("Retry-After", "")
        self.retry_after_seconds = int(after) if after.isdecimal() else None
        reason = "throttled" if _RATE_LIMITS & set(codes) else _REASONS.get(self.status)
        fix = login if reason == "expired" else None
        super().__init__(reason or "unsupported", call, *codes, f"HTTP_{self.status}", fix=fix)


def http_session() -> requests.Session:
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(pool_maxsize=MOST_CALLS_AT_ONCE))
    # The providers are Go programs, which take their certificate authorities from here.
    session.verify = os.environ.get("SSL_CERT_FILE") or True
    return session


class Rest:
    def __init__(
        self,
        inquiry: Inquiry,
        headers: Mapping[str, str],
        codes_in: Callable[[Json], list[str]],
        login_command: str,
    ) -> None:
        """`codes_in` reads the `error` of a reply."""
        self._inquiry, self._headers, self._codes_in = inquiry, headers, codes_in
        self._login_command, self._http = login_command, http_session()

    def ask(self, call: str, url: str, query: Json | None = None, body: Json | None = None) -> Json:
        """`call` is its name in messages. With a `body` it is a POST."""
        return self.send(call, "GET" if body is None else "POST", url, query, body)[0]

    def send(
        self, call: str, method: str, url: str, query: Json | None, body: Json | None
    ) -> tuple[Json, Mapping[str, str]]:
        """The reply's content and its headers."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_may_pass),
            wait=_pause_seconds,
            stop=tenacity.stop_after_attempt(_MOST_ATTEMPTS)
            | tenacity.stop_before_delay(self._inquiry.seconds_left),
            reraise=True,
        )
        return retrying(self._send_once, call, method, url, query, body)

    def _send_once(
        self, call: str, method: str, url: str, query: Json | None, body: Json | None
    ) -> tuple[Json, Mapping[str, str]]:
        try:
            with self._inquiry.calling():
                reply = self._http.request(
                    method,
                    url,
                    params=query,
                    json=body,
                    auth=self._sign,
                    allow_redirects=False,
                    timeout=self._inquiry.seconds_left + 1,
                )
        except requests.RequestException as error:
            raise Refused("unreachable", call, type(error).__name__) from None
        content = _content(reply)
        if reply.status_code == 200 and content is not None:
            return content, reply.headers
        is_accepted = method != "GET" and reply.status_code in (200, 201, 202)
        if is_accepted and (content is not None or not reply.content):
            return content or {}, reply.headers
        error = (content or {}).get("error")
        codes = self._codes_in(error) if isinstance(error, dict) else []
        raise HttpRefused(call, reply, codes, self._login_command)

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """As plain headers, these would lose to an entry of ~/.netrc."""
        request.headers.update(self._headers)
        return request


def _content(reply: requests.Response) -> Json | None:
    try:
        # Azure lists megabytes for each region, and this parser is the quicker.
        content = from_json(reply.content)
    except ValueError:
        return None
    return content if isinstance(content, dict) else None


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, HttpRefused) and error.unknown.reason in ("throttled", "unreachable")


def _pause_seconds(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    asked = error.retry_after_seconds if isinstance(error, HttpRefused) else None
    return _BACKOFF(state) if asked is None else asked
