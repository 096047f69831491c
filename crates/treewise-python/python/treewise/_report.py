"""The HTML report, and writing files."""

import html
import os
import shutil
import uuid
from pathlib import Path


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """Writes the file whole, or not at all."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


class Report:
    """One HTML page with no script, which a notebook shows. An estimator's `report` makes it.

    Attributes
    ----------
    html : str
        The page.
    """

    def __init__(self, html: str) -> None:
        self.html = html

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file."""
        write_whole(path, self.html.encode())

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles from the notebook's.
        style = "width:100%;height:42em;border:0;resize:vertical"
        return f'<iframe title="Report" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'
