"""Recognizes, from their first bytes, the kinds of file that users give by mistake."""

import re

EXPORT_AGAIN = "Download or export the model again."
_EXPORT = "Export an inference model with paddle.jit.save."
_FOREIGN = {
    rb"\Z": f"is empty. {EXPORT_AGAIN}",
    rb"version https://git-lfs": "is a Git LFS pointer. Run `git lfs pull` to fetch the real file.",
    rb"\x80[\x02-\x05]|\(dp|\(lp|c[a-z_.0-9]+\n": f"is a Python pickle, such as a .pdparams checkpoint. {_EXPORT}",
    rb"PK\x03\x04|\x1f\x8b|BZh|\xfd7zXZ|7z\xbc\xaf|.{257}ustar": "is an archive. Unpack it, and give the folder.",
    rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x3a\x42]": "is an ONNX model. Give the Paddle model that it came from.",
}


def describe_foreign(head: bytes) -> str | None:
    """Say what a file is and what to do about it, in words that follow its name. None if it is no known kind."""
    return next((text for pattern, text in _FOREIGN.items() if re.match(pattern, head, re.DOTALL)), None)


def looks_like_weights(head: bytes) -> bool:
    return bool(re.match(rb"\x00{4}[\x00-\x08]\x00{7}", head))
