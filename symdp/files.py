"""Writing files so that a failure loses nothing: a file has either its old content or all of the new."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from symdp.errors import InputError

StrPath = str | os.PathLike[str]

# As in PNG, the odd bytes show at once if a file has been through a text-mode transfer.
SOLUTION_SIGNATURE = b"\x89symdp solution\r\n\x1a\n"


def is_solution_file(path: StrPath) -> bool:
    """Whether the path is a file that starts as a saved solution does. A pipe is left unread."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        start = file.read(6)
    return bool(start) and SOLUTION_SIGNATURE.startswith(start)


def check_writable(path: StrPath, *, inputs: Iterable[StrPath] = ()) -> None:
    """Raise `InputError` if the path cannot be written, or is one of the inputs under any name."""
    target = Path(os.path.realpath(path))
    if os.path.isdir(target) or os.fspath(path).endswith(("/", os.sep)):
        reason = "it is a directory"
    elif os.path.exists(path) and not os.path.isfile(path):
        return
    elif not os.path.isdir(target.parent):
        reason = f"there is no directory {target.parent}"
    elif not os.access(target.parent, os.W_OK) or (os.path.exists(target) and not os.access(target, os.W_OK)):
        reason = "permission denied"
    elif os.path.exists(target) and any(os.path.exists(given) and target.samefile(given) for given in inputs):
        reason = "it is an input of this command. Choose another name"
    else:
        return
    raise InputError(f"cannot write {os.fspath(path)}: {reason}")


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """A binary file that takes the path's place if the block ends well. Links and permissions are kept."""
    check_writable(path)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".symdp-{os.urandom(6).hex()}.part")
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must stay one
            with open(path, "wb") as file:
                yield file
            return
        try:
            with open(draft, "xb") as file:
                if target.exists():
                    draft.chmod(stat.S_IMODE(target.stat().st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {os.fspath(path)}: {error.strerror or error}") from None


def write_atomically(path: StrPath, content: str | bytes) -> None:
    """Replace the file's content in one step. Text is written as UTF-8."""
    with replacing(path) as file:
        file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
