"""Who may ask: the one user who has the token, from the app's own pages."""

from secrets import compare_digest

from flask import Flask, Response, abort, request

HOST = "127.0.0.1"
MOST_UPLOAD_BYTES = 500 * 10**6
UPLOAD_LIMIT = f"{MOST_UPLOAD_BYTES // 10**6} MB"

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_NO_TOKEN = (
    "This browser has not been given the app's token, which changes at each start. Open the "
    "address that isobole printed when it started."
)
_ELSEWHERE = "This request did not come from the app's own pages, so it was refused."


def guard(site: Flask, token: str, port: int) -> None:
    hosts = {f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")}
    cookie = f"isobole-{port}"  # Browsers share cookies between ports.

    def is_token(given: str | None) -> bool:
        return compare_digest((given or "").encode(errors="replace"), token.encode())

    @site.before_request
    def admit() -> None:
        host, origin = request.headers.get("Host"), request.headers.get("Origin")
        if host not in hosts or origin not in (None, f"http://{host}"):
            abort(403, _ELSEWHERE)
        if is_token(request.args.get("token")):
            return
        if not is_token(request.cookies.get(cookie)):
            abort(403, _NO_TOKEN)
        # A page on another port of this machine gets the cookie sent for it.
        is_foreign = request.headers.get("Sec-Fetch-Site") in ("same-site", "cross-site")
        if is_foreign or (origin is None and request.method not in ("GET", "HEAD")):
            abort(403, _ELSEWHERE)

    @site.after_request
    def protect(response: Response) -> Response:
        if response.status_code != 403 and is_token(request.args.get("token")):
            response.set_cookie(cookie, token, httponly=True, samesite="Strict")
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        if request.endpoint != "static":
            response.headers["Cache-Control"] = "no-store"
        return response
